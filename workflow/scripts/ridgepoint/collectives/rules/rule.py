"""A tuning rule: the choice for one collective, layout and range of sizes."""

from dataclasses import dataclass, field

from ridgepoint.collectives.vocabulary import format_range

ANY = -1


@dataclass(frozen=True)
class Rule:
    collective: str
    nodes: int  # or ANY
    ranks: int
    min_bytes: int
    max_bytes: int
    algo: str
    proto: str
    speedup: float | None = field(default=None, compare=False)

    @property
    def choice(self) -> str:
        return f"{self.algo}-{self.proto}"

    def describe(self) -> str:
        return (
            f"{self.collective} {self.choice} at {format_range(self.min_bytes, self.max_bytes)} on {self.ranks} ranks"
        )

    def covers(self, size: int) -> bool:
        return self.min_bytes <= size <= self.max_bytes

    def applies_to(self, collective: str, nodes: int, ranks: int) -> bool:
        return (collective, ranks) == (self.collective, self.ranks) and self.nodes in (nodes, ANY)
