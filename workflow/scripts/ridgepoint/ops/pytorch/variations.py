"""Inputs of other signs and scales than a problem's own."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ridgepoint.ops.pytorch.tensors import bits

# Odd, and with well mixed bits, for each width: the top bit of a product with it is a fair coin.
MIXERS = {2: -25033, 4: -1640531535, 8: -7046029254386353131}


@dataclass(frozen=True)
class Variation:
    words: str = ""
    signs: bool = False
    scale: float = 1.0
    only: int | None = None  # the one tensor that is varied, of those that can be
    kept: float = 1.0  # the share of the first one's elements that are not set to zero

    def apply(self, values: Tensor) -> None:
        if self.signs:
            # The sign is a hash of the value, so that a symmetric matrix stays symmetric, and a zero stays zero.
            flipped = (bits(values) * MIXERS[values.element_size()] < 0) & values.isfinite()
            values.copy_(torch.where(flipped, -values, values))
        if self.scale != 1:
            values.mul_(self.scale)


OWN = Variation()
SIGNED = Variation("on inputs of both signs", signs=True)
# The larger takes inputs in [0, 1) past where exp overflows; the smaller takes squares down to a usual epsilon.
SCALED = (
    Variation("on inputs 128 times larger", scale=2.0**7),
    Variation("on inputs 1024 times smaller", scale=2.0**-10),
)
