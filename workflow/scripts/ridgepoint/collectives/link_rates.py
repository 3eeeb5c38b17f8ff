"""The hardware's rates, which a collective's bus bandwidth is held against."""

import math
from dataclasses import dataclass

from ridgepoint.collectives.vocabulary import COLLECTIVES


@dataclass(frozen=True)
class LinkRates:
    """In GB/s, one way."""

    gpu_link_gbps: float | None = None  # of one GPU, to the others of its node
    network_gbps: float | None = None  # of one node, over all its adapters

    def limit(self, collective: str, nodes: int, ranks: int) -> float:
        """The bus bandwidth that the links allow, or NaN if that is unknown."""
        if nodes == 1:
            return self.gpu_link_gbps or math.nan
        network = self.network_gbps or math.nan
        if collective.startswith("alltoall"):
            # Every rank of a node sends over its network, all but what stays in the node.
            network *= nodes / ranks * (ranks - 1) / (ranks - ranks / nodes)
        elif collective not in COLLECTIVES:
            return math.nan
        # A ring crosses every link once, so the slowest kind that it uses bounds it.
        inside = self.gpu_link_gbps if ranks > nodes else None
        return inside if inside and inside < network else network
