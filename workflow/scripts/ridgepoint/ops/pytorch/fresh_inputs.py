"""New values for every call, at the addresses that the candidate has seen before."""

import secrets
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.pytorch.tensors import FLOATS, duplicate, identical, layout, pieces, span, tensors_in
from ridgepoint.ops.pytorch.variations import OWN, Variation

SAMPLE = 1 << 12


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
        # For repeated inputs that new factors do not renew, as when only their signs matter.
        self.shuffled = False

    def draw(self, variation: Variation = OWN) -> None:
        self.variation = variation
        self.fresh = []  # dropped first, since an input may take a quarter of the card
        self.fresh = self._made()
        for number, tensor in enumerate(tensors_in(self.fresh)):
            if self._repeating[number] and self.shuffled:
                row = span(tensor)
                row.copy_(row[torch.randperm(len(row), generator=self._random, device=self._random.device)])
            if self._repeating[number] and number in self.variable:
                self._renew(tensor)
            if number in self.variable and variation.only in (None, number):
                for values in pieces(span(tensor)):
                    variation.apply(values)
                    if variation.kept < 1 and number == self.variable[0]:
                        values.masked_fill_(self._uniform(values, 0) > variation.kept, 0)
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

    def _renew(self, tensor: Tensor) -> None:
        """For inputs that are not random: a factor for each element keeps its sign, its range and any zeros."""
        square = tensor.ndim > 1 and tensor.shape[-1] == tensor.shape[-2] and all(tensor.stride())
        symmetric = square and torch.equal(tensor, tensor.mT)
        for values in pieces(span(tensor)):
            values.mul_(self._uniform(values, 0.5))
        if symmetric:
            tensor.detach().copy_(torch.minimum(tensor, tensor.mT).detach())

    def _uniform(self, values: Tensor, least: float) -> Tensor:
        return torch.empty(len(values), device=values.device).uniform_(least, 1, generator=self._random)

    def _fit(self) -> None:
        """Numbers among the inputs may be drawn too, and so may sizes."""
        (fresh, structure), (live, _) = tree_flatten(self.fresh), tree_flatten(self.live)
        for number, new in enumerate(fresh):
            old = live[number] if number < len(live) else None
            kept = isinstance(new, Tensor) and isinstance(old, Tensor) and layout(new) == layout(old)
            fresh[number] = old if kept else duplicate(new)
        self.live = tree_unflatten(fresh, structure)


def _storages(inputs: list[Any]) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in tensors_in(inputs)}


def _sample(tensor: Tensor) -> Tensor:
    row = span(tensor)
    return row[:: len(row) // SAMPLE | 1]


def _whole(tensor: Tensor) -> bool:
    values = _sample(tensor)
    return bool((values == values.round()).all())
