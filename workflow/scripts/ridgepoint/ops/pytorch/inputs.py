"""New values for every call, at the addresses that the candidate has seen before."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.pytorch.tensors import FLOATS, bits, duplicate, identical, layout, pieces, span, tensors_in

SAMPLE = 1 << 12
# Odd, and with well mixed bits, for each width: the top bit of a product with it is a fair coin.
MIXERS = {2: -25033, 4: -1640531535, 8: -7046029254386353131}


@dataclass(frozen=True)
class Variation:
    words: str = ""
    signs: bool = False
    scale: float = 1.0
    only: int | None = None  # the one tensor that is varied, of those that can be


OWN = Variation()
SIGNED = Variation("on inputs of both signs", signs=True)
# The larger takes inputs in [0, 1) past where exp overflows; the smaller takes squares down to a usual epsilon.
SCALED = (
    Variation("on inputs 128 times larger", scale=2.0**7),
    Variation("on inputs 1024 times smaller", scale=2.0**-10),
)


class Inputs:
    """`fresh` is out of the candidate's sight, and `live` is what it is called with."""

    def __init__(self, make: Callable[[], list[Any]], device: torch.device) -> None:
        self._make, self._random = make, torch.Generator(device).manual_seed(secrets.randbits(63))
        self.live, self.fresh = make(), make()
        self._remembers = not _storages(self.live).isdisjoint(_storages(self.fresh))
        self.live, self.variation = duplicate(self.live), OWN
        pairs = list(zip(tensors_in(self.fresh), tensors_in(self.live), strict=True))
        self._repeating = [identical(*pair) for pair in pairs]
        floats = [n for n, (tensor, _) in enumerate(pairs) if tensor.dtype in FLOATS and tensor.ndim and tensor.numel()]
        # Whole numbers among others are masks or labels, whose values a candidate may rely on.
        self.variable = [n for n in floats if not _whole(pairs[n][0])] or floats
        self.one_signed = any(bool(_sample(pairs[n][0]).min() >= 0) for n in self.variable)

    def draw(self, variation: Variation = OWN) -> None:
        self.variation = variation
        self.fresh = []  # dropped first, since an input may take a quarter of the card
        self.fresh = self._made()
        tensors = tensors_in(self.fresh)
        if not self.variable and all(self._repeating):
            for row in map(span, tensors):
                row.copy_(row[torch.randperm(len(row), generator=self._random, device=row.device)])
        for number in self.variable:
            row = span(tensors[number])
            for part in pieces(len(row)):
                if self._repeating[number]:
                    self._renew(row[part])
                if variation.only in (None, number):
                    _vary(row[part], variation)
        self._fit()

    def load(self) -> None:
        for live, fresh in zip(tensors_in(self.live), tensors_in(self.fresh), strict=True):
            span(live).copy_(span(fresh))

    def require_unchanged(self, but: list[int]) -> None:
        live, fresh = tensors_in(self.live), tensors_in(self.fresh)
        for number in range(len(fresh)):
            if number not in but and (len(live) != len(fresh) or not identical(live[number], fresh[number])):
                raise Wrong(f"it changed input {number + 1}, which the reference leaves as it is")

    def _made(self) -> list[Any]:
        """A file may hand out the same tensors each time, or one tensor twice."""
        made = self._make()
        shared = len(_storages(made)) < len(tensors_in(made))
        return duplicate(made) if shared or self._remembers else made

    def _renew(self, values: Tensor) -> None:
        """For inputs that are not random: a factor for each element keeps its sign, its range and any zeros."""
        factors = torch.empty(len(values), device=values.device).uniform_(0.5, 1, generator=self._random)
        values.mul_(factors)

    def _fit(self) -> None:
        """Numbers among the inputs may be drawn too, and so may sizes."""
        (fresh, structure), (live, _) = tree_flatten(self.fresh), tree_flatten(self.live)
        for number, new in enumerate(fresh):
            old = live[number] if number < len(live) else None
            kept = isinstance(new, Tensor) and isinstance(old, Tensor) and layout(new) == layout(old)
            fresh[number] = old if kept else duplicate(new)
        self.live = tree_unflatten(fresh, structure)


def _vary(values: Tensor, variation: Variation) -> None:
    if variation.signs:
        # The sign is a hash of the value, so that a symmetric matrix stays symmetric, and a zero stays zero.
        flipped = (bits(values) * MIXERS[values.element_size()] < 0) & values.isfinite()
        values.copy_(torch.where(flipped, -values, values))
    if variation.scale != 1:
        values.mul_(variation.scale)


def _storages(inputs: list[Any]) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in tensors_in(inputs)}


def _sample(tensor: Tensor) -> Tensor:
    row = span(tensor)
    return row[:: len(row) // SAMPLE | 1]


def _whole(tensor: Tensor) -> bool:
    values = _sample(tensor)
    return bool((values == values.round()).all())
