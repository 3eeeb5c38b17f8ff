"""The problems that kernels are verified and timed on."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ridgepoint.store.run import Settings

# The L2 flush, the buffers that ceilings and copies use, and the CUDA context.
HARNESS_BYTES = 3 << 30


@dataclass(frozen=True)
class Case:
    m: int
    n: int
    k: int
    alpha: float = 1.0
    beta: float = 0.0
    pad: int = 0  # elements between one row's end and the next row; an odd number also misaligns the first row
    inputs: str | None = None  # a family of measure/inputs.py; otherwise uniform in ±1

    @classmethod
    def square(cls, size: int, **rest: Any) -> Self:
        return cls(size, size, size, **rest)

    @property
    def sides(self) -> dict[str, int]:
        return {"m": self.m, "n": self.n, "k": self.k}

    def __str__(self) -> str:
        return f"{self.m}×{self.n}×{self.k}"

    @property
    def device_bytes(self) -> int:
        """Operands, their float64 copies, the reference and its scale, a snapshot of C, and a kernel's workspace."""
        return 17 * (self.m + self.n) * self.k + 29 * self.m * self.n + HARNESS_BYTES


SMALL_CASES = (
    *(Case.square(size) for size in (1, 4, 31, 32, 33, 100, 128, 1000)),
    Case(1, 260, 516),
    Case(7, 1001, 333),
    Case(515, 1, 77),
    Case(129, 257, 1),
    Case(36, 8, 4100),
    Case(200, 388, 132),
    Case(257, 129, 511),
    Case(8, 132, 260, alpha=-1.5, beta=0.75),
    Case(9, 133, 261, alpha=-1.5, beta=0.75, pad=3),
    Case(260, 132, 68, alpha=-1.5, beta=0.75, pad=4),
    Case(260, 132, 68, alpha=0.5, beta=1.0, pad=1),
    Case(1301, 2051, 19, alpha=-1.5, beta=0.75, pad=2),
    Case(65, 67, 69, alpha=0.0, beta=-2.0),
)
HARD_INPUT_SIZE = 1024


def squares(settings: Settings) -> dict[str, Case]:
    return {str(size): Case.square(size) for size in settings["sizes"]}


def named_shapes(settings: Settings) -> dict[str, Case]:
    return {shape["name"]: Case(shape["m"], shape["n"], shape["k"]) for shape in settings["shapes"]}


def verified_cases(settings: Settings) -> list[Case]:
    """Smallest first, so that a fault shows on a problem that is easy to debug."""
    odd = settings["boundary_size"]
    boundary = [Case.square(size, alpha=1.25, beta=-0.5) for size in (odd, 4 * math.ceil(odd / 4))]
    cases = dict.fromkeys([*SMALL_CASES, *boundary, *squares(settings).values(), *named_shapes(settings).values()])
    return sorted(cases, key=lambda case: case.m * case.n * case.k)


def profiled_cases(settings: Settings, key: str) -> list[Case]:
    """The square to profile at, then the shapes to fall back on for a kernel that declines it."""
    return [Case.square(settings[key]), *named_shapes(settings).values()]


def random_shapes(count: int, seed: int) -> dict[str, Case]:
    """Each side log-uniform from 1 to 16384, kept if the problem has at least 1 GFLOP or 32 MB."""
    rng = np.random.default_rng(seed)
    shapes: dict[str, Case] = {}
    while len(shapes) < count:
        m, n, k = (int(side) for side in np.rint(np.exp(rng.uniform(0, np.log(16384), 3))))
        if 2 * m * n * k >= 1e9 or 4 * (m * k + k * n + m * n) >= 32e6:
            shapes[f"{m}x{n}x{k}"] = Case(m, n, k)
    return shapes
