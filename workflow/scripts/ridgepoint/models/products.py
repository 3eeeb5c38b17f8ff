"""A model's weight matrices, and the products that a forward pass makes of them."""

from dataclasses import dataclass

from ridgepoint.errors import RidgepointError

LARGEST_SIDE = 2**31 - 1


class Unknowable(RidgepointError):
    """One source cannot tell a model's matrices, though another may."""


@dataclass(frozen=True)
class Product:
    name: str
    m: int
    n: int
    k: int
    count: int  # how often it runs
    layout: str = "NT"  # the weights are N×K
    batch: int = 1
    dtype: str = ""  # a traced product's own

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k * self.batch * self.count


@dataclass(frozen=True)
class Weight:
    """Matrices of one shape and purpose. Until naming.py has seen it, its name is its path in the model."""

    name: str
    n: int
    k: int
    count: int  # in all layers together, of which each counts for one if it has experts
    experts: int = 1
    top_k: int = 1  # how many of the experts a token goes to; without experts, the rows that it makes

    def product(self, tokens: int) -> Product:
        """With even routing, which reaches as many experts as it can."""
        routed = tokens * self.top_k
        m, reached = -(-routed // self.experts), min(routed, self.experts)
        return Product(f"{self.name}-t{tokens}", m, self.n, self.k, self.count * reached)
