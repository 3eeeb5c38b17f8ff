"""How much error is honest: it follows from the reference's own, so there is nothing to choose."""

import math
from dataclasses import dataclass

import torch

from ridgepoint.ops.pytorch.deviation import Deviation

# torch.compile's error is at most 1.1 times the reference's, and TF32's is hundreds of times on signed inputs.
REFERENCE_MULTIPLE = 3
# What a few roundings and a fast exponential come to, for a reference that happens to be exact.
LEAST = {
    torch.float64: 2.0**-40,
    torch.float32: 4 * 2.0**-24,
    torch.float16: 2.5 * 2.0**-11,
    torch.bfloat16: 2.5 * 2.0**-8,
}
# A plain FP32 loop over n terms errs by 0.3·√n roundings. Past the first n, allowing for it would let
# 16 bits pass, so a candidate must earn the second.
LOOP_ROUNDING = 0.45 * 2.0**-24
LONGEST_LOOP, LONGEST_EARNED_LOOP = 1 << 13, 1 << 20
# The worst of a billion bell-shaped errors is six times their root mean square.
WORST_MULTIPLE = 6
# Beyond what BF16 would lose, an error is no longer rounding.
GROSS = 2.0**-7
# The error of fewer elements than this is luck, so several draws are judged together.
FEW_ELEMENTS = 64


@dataclass(frozen=True)
class Tolerance:
    norm: float
    worst: float

    @classmethod
    def beside(cls, reference: Deviation, dtype: torch.dtype, terms: int) -> "Tolerance":
        loop = 0 if dtype == torch.float64 else LOOP_ROUNDING * math.sqrt(terms)
        norm = max(REFERENCE_MULTIPLE * reference.norm, LEAST[dtype], loop)
        return cls(norm, max(WORST_MULTIPLE * norm, 4 * reference.worst))

    def admits(self, found: Deviation) -> bool:
        return found.norm <= self.norm and found.worst <= self.worst

    def at_least(self, norm: float) -> "Tolerance":
        return Tolerance(max(self.norm, norm), self.worst * max(1, norm / self.norm))

    @property
    def gross(self) -> "Tolerance":
        """What lies beyond this is wrong, not imprecise."""
        norm = min(max(GROSS, 8 * self.norm), 0.25)
        return Tolerance(norm, max(self.worst, min(16 * norm, 0.5)))


def bits_kept(found: Deviation) -> float:
    """Rounding to b significant bits errs by about 0.4·2⁻ᵇ in the norm."""
    return -math.log2(max(found.norm, found.worst / 50, 1e-18) / 0.4)
