"""New values for every call, at the addresses that the candidate has seen before."""

import math
import random
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.pytorch.arguments import CallArguments
from ridgepoint.ops.pytorch.tensors import (
    FLOATS,
    FP8,
    INDICES,
    all_true,
    as_numbers,
    bits,
    duplicate,
    identical,
    layout,
    pieces,
    real,
    sample,
    span,
    storage_of,
)

# Odd, and with well mixed bits, for each width: the top bit of a product with it is a fair coin.
MIXERS = {2: -25033, 4: -1640531535, 8: -7046029254386353131}
GUARD_BYTES = 1 << 16
# Repeated, each of these bytes is a large finite number in every type. Inputs take turns, so that a copy shows.
FILLERS = range(0xE1, 0xF0)
ALIGNMENT_BYTES = 256
FEWEST_ROWS_TO_SHUFFLE = 4


@dataclass(frozen=True)
class Variation:
    """Inputs other than a problem's own."""

    words: str = ""
    signs: bool = False
    scale: float = 1.0
    constants: bool = False  # other values for ones, zeros and single numbers
    counters: bool = False  # another order for 0, 1, 2, ...
    floats: bool = False  # other values for Python's
    only: str | None = None  # the one input that is varied, of those that can be
    kept: float = 1.0  # the share of the first one's elements that are not set to zero


OWN = Variation()
SIGNED = Variation("on inputs of both signs", signs=True)
CONSTANTS = Variation("with other values in its constant inputs", constants=True)
COUNTERS = Variation("with its consecutive integers in another order", counters=True)
FLOAT_ARGUMENTS = Variation("with other values for its Python floats", floats=True)
# The larger takes inputs in [0, 1) past where exp overflows; the smaller takes squares down to a usual epsilon.
SCALED = (
    Variation("on inputs 128 times larger", scale=2.0**7),
    Variation("on inputs 1024 times smaller", scale=2.0**-10),
)


class Inputs:
    """`fresh` is out of the candidate's sight, and `live` is what it is called with."""

    live: CallArguments

    def __init__(self, make: Callable[[], CallArguments], device: torch.device, indexes: bool) -> None:
        """`indexes` says that an integer out of range may fail an assertion on the device."""
        self._make, self._random = make, torch.Generator(device).manual_seed(secrets.randbits(63))
        self.device, self.variation, self.seed = device, OWN, 0
        self._buffers: dict[str, GuardedBuffer] = {}
        self._upstream: dict[str, Tensor] = {}
        earlier, self.fresh = make().tensors(), make()
        tensors = {name: each for name, each in self.fresh.tensors().items() if each.numel()}
        self._remembers = not set(map(storage_of, earlier.values())).isdisjoint(map(storage_of, tensors.values()))
        self._repeating = {name for name, each in tensors.items() if name in earlier and identical(each, earlier[name])}
        del earlier

        floats = [name for name, each in tensors.items() if real(each).dtype in FLOATS and each.ndim]
        # Whole numbers among others are masks or labels, whose values a candidate may rely on.
        self.variable = [name for name in floats if not is_whole(tensors[name])] or floats
        self.one_signed = any(bool(sample(tensors[name]).min() >= 0) for name in self.variable)
        self._renewed = self._repeating & {*self.variable, *(n for n, each in tensors.items() if each.dtype in FP8)}
        self.constants = [
            name
            for name, each in tensors.items()
            if is_constant(each) and (each.numel() > 1 or name in self._repeating) and _may_change(each, indexes)
        ]
        # A zero switches something off. Each has its own factor, so that two that are swapped show.
        numbers = [n for n, each in self.fresh.leaves().items() if type(each) is float and 0 < abs(each) < math.inf]
        self.float_factors = {name: 0.5 + 0.5 / place for place, name in enumerate(numbers, 2)}
        discrete = {name: tensors[name] for name in self._repeating - self._renewed - set(self.constants)}
        self.shuffled, self.counters = _reorderable(discrete, {len(each) for each in tensors.values() if each.ndim})
        # For repeated inputs that nothing else renews, as when only their signs matter.
        self.scrambled = False

    def draw(self, variation: Variation = OWN) -> None:
        self.variation, self.fresh = (
            variation,
            CallArguments({}),
        )  # dropped first: an input may take a quarter of the card
        self.reseed()  # a candidate may have seeded them
        self.fresh, self.seed = self._made(), secrets.randbits(63)
        if variation.floats:
            factors = {name: each for name, each in self.float_factors.items() if variation.only in (None, name)}
            self.fresh = self.fresh.replaced(
                lambda name, each: each * factors[name] if name in factors else each, float
            )
        orders: dict[int, Tensor] = {}  # one for each length, so that a table's rows keep their sequences' lengths
        for number, (name, tensor) in enumerate(self.fresh.tensors().items()):
            chosen = variation.only in (None, name)
            if name in self._repeating and self.scrambled:
                span(tensor).copy_(span(tensor)[self._order(len(span(tensor)))])
            if name in self.shuffled or (variation.counters and chosen and name in self.counters):
                rows = bits(real(tensor.detach())).squeeze()
                rows = rows.view(-1) if name in self.counters else rows
                rows.copy_(rows[orders.setdefault(len(rows), self._order(len(rows)))])
            if name in self._renewed:
                self._renew(tensor)
            if variation.constants and chosen and name in self.constants:
                vary_constant(tensor, self._random)
            if chosen and name in self.variable:
                self._vary(tensor, variation, thinned=variation.kept < 1 and name == self.variable[0])
            filler = FILLERS[number % len(FILLERS)]
            _fill_gaps(tensor, filler)
            if name not in self._buffers or layout(self._buffers[name].tensor) != layout(tensor):  # sizes may be drawn
                self._buffers[name] = GuardedBuffer(tensor, filler)
        for gradient in self._upstream.values():
            self._draw_gradient(gradient)

    def end_variation(self) -> None:
        if self.variation != OWN:
            self.draw()

    def load(self) -> None:
        def loaded(name: str, fresh: Tensor) -> Tensor:
            live = self._buffers[name].tensor.detach()
            span(live).copy_(span(fresh))
            return live.requires_grad_(fresh.requires_grad)

        self.live = self.fresh.replaced(loaded)
        self.rewind()

    def rewind(self) -> None:
        """Every call on one draw starts from the same seed."""
        self._seed_generators(self.seed)

    def reseed(self, generator: torch.Generator | None = None) -> None:
        self._seed_generators(secrets.randbits(63))
        if generator:
            generator.manual_seed(secrets.randbits(63))

    def has_drawn(self) -> bool:
        """Whether any generator has been used since it was rewound."""

        def states() -> list[object]:
            of_numpy = [np.asarray(part).tobytes() for part in np.random.get_state()]
            return [random.getstate(), of_numpy, *(each.get_state().tolist() for each in self._generators())]

        after = states()
        self.rewind()
        return after != states()

    def upstream(self, name: str, output: Tensor) -> Tensor:
        """This draw's gradient of that output."""
        if name not in self._upstream or self._upstream[name].shape != output.shape:
            self._upstream[name] = output.new_empty(output.shape)
            self._draw_gradient(self._upstream[name])
        return self._upstream[name]

    def require_unchanged(self, but: Collection[str]) -> None:
        live = self.live.leaves()
        for name, fresh in self.fresh.leaves().items():
            if name not in but and not is_same(live.get(name), fresh):
                raise Wrong(f"it changed {name}, which the reference leaves as it is")
            if isinstance(fresh, Tensor) and (place := self._buffers[name].stray_write(fresh)):
                raise Wrong(f"it wrote {place} {name}")

    def _made(self) -> CallArguments:
        """A file may hand out the same tensors each time, or one tensor twice."""
        made = self._make()
        tensors = made.tensors().values()
        shared = len(set(map(storage_of, tensors))) < len(tensors)
        return made.replaced(lambda _, tensor: duplicate(tensor)) if shared or self._remembers else made

    def _generators(self) -> list[torch.Generator]:
        given = [leaf for leaf in self.fresh.leaves().values() if isinstance(leaf, torch.Generator)]
        on_card = [torch.cuda.default_generators[torch.cuda.current_device()]] if self.device.type == "cuda" else []
        return [torch.default_generator, *on_card, *given]

    def _seed_generators(self, seed: int) -> None:
        for generator in self._generators():
            generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)

    def _renew(self, tensor: Tensor) -> None:
        """For inputs that are not random: a factor for each element keeps its sign, its range and any zeros."""
        square = tensor.dtype in FLOATS and tensor.ndim > 1 and tensor.shape[-1] == tensor.shape[-2]
        symmetric = square and all(tensor.stride()) and torch.equal(tensor, tensor.mT)
        for values in pieces(span(tensor)):
            values.copy_(as_numbers(values) * _uniform(values, 0.5, 1, self._random))
        if symmetric:
            tensor.detach().copy_(torch.minimum(tensor, tensor.mT).detach())

    def _vary(self, tensor: Tensor, variation: Variation, thinned: bool) -> None:
        for values in pieces(span(tensor)):
            if variation.signs:
                # The sign is a hash of the value, so that a symmetric matrix stays symmetric, and a zero stays zero.
                flipped = (bits(values) * MIXERS[values.element_size()] < 0) & values.isfinite()
                values.copy_(torch.where(flipped, -values, values))
            if variation.scale != 1:
                values.mul_(variation.scale)
            if thinned:
                values.masked_fill_(_uniform(values, 0, 1, self._random) > variation.kept, 0)

    def _order(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self._random, device=self.device)

    def _draw_gradient(self, gradient: Tensor) -> None:
        gradient.normal_(generator=self._random)
        if gradient.numel() == 1:  # a loss's: near zero, it would take the others out of FP16's range
            gradient.add_(gradient.sign() / 2)


class GuardedBuffer:
    """A tensor's layout, between two guard bands."""

    def __init__(self, like: Tensor, filler: int) -> None:
        size, offset = span(like).nbytes, like.storage_offset() * like.element_size() % ALIGNMENT_BYTES
        memory = torch.empty(offset + size + 2 * GUARD_BYTES, dtype=torch.uint8, device=like.device)
        self._bands = {"before the start of": memory[: GUARD_BYTES + offset], "past the end of": memory[-GUARD_BYTES:]}
        self._filler = filler
        self._fill()
        # A storage of its own, so that the first band does not show in `storage_offset`.
        storage = memory.untyped_storage()[GUARD_BYTES:]
        self.tensor = like.new_empty(0).set_(storage, offset // like.element_size(), like.shape, like.stride())

    def stray_write(self, loaded: Tensor) -> str:
        """Where there was one. Its elements are lost."""
        if not all_true(band == self._filler for band in self._bands.values()):
            place = next(place for place, band in self._bands.items() if (band != self._filler).any())
            self._fill()
            return place
        if _has_gaps(self.tensor) and not identical(self.tensor.copy_(loaded.detach()), loaded):
            return "between the elements of"
        return ""

    def _fill(self) -> None:
        for band in self._bands.values():
            band.fill_(self._filler)


def is_same(now: object, before: object) -> bool:
    """Of two leaves. What is no tensor, number or text is not compared."""
    if isinstance(before, Tensor):
        return isinstance(now, Tensor) and identical(now, before)
    if isinstance(before, int | float | str):
        return now is before or (type(now) is type(before) and now == before)
    return before is not None or not isinstance(now, Tensor | int | float)


def is_whole(tensor: Tensor) -> bool:
    values = sample(tensor)
    return bool((values == values.round()).all())


def is_constant(tensor: Tensor) -> bool:
    first = sample(tensor)
    return all_true([first == first[0]]) and all_true(as_numbers(each) == first[0] for each in pieces(span(tensor)))


def vary_constant(tensor: Tensor, generator: torch.Generator) -> None:
    """No sign changes, and only a zero grows, so that variances, probabilities and lengths stay what they are."""
    for values in pieces(span(tensor)):
        numbers = as_numbers(values)
        if values.is_floating_point():
            factors = _uniform(values, 0.5, 1, generator)
            values.copy_(torch.where(numbers == 0, factors - 0.4, numbers * factors))
        else:
            factors = _uniform(values, 0.3, 1, generator)
            # A mask gets a few ones, and a zero point up to 7, which fits in four bits.
            reach = 1 if values.dtype in (torch.bool, torch.int64) else 10
            values.copy_(torch.where(numbers == 0, (1 - factors) * reach, numbers * factors).round())


def _may_change(constant: Tensor, indexes: bool) -> bool:
    if constant.is_floating_point():
        return constant.dtype in FLOATS or constant.dtype in FP8
    return not (indexes and constant.dtype in INDICES and not constant.any())


def _reorderable(discrete: dict[str, Tensor], lengths: set[int]) -> tuple[list[str], list[str]]:
    """Those whose rows are in no order, and those that count up by one.

    What rises and falls at most once along a row is left alone: offsets, and triangular, banded or padding masks.
    """
    unordered, counters, has_offsets = [], [], False
    for name, tensor in discrete.items():
        rows = tensor.squeeze()
        if not (rows.ndim and all(rows.stride())):
            continue
        if tensor.dtype in INDICES and tensor.is_contiguous() and (tensor.view(-1).diff() == 1).all():
            if tensor.numel() in lengths and tensor.numel() - 1 in lengths:
                has_offsets = True  # of sequences of one token
            else:
                counters.append(name)
            continue
        steps = as_numbers(real(rows[: 1 << 10] if rows.ndim > 1 else rows)).diff().sign()
        rises, falls = (steps > 0).cumsum(-1) > 0, (steps < 0).cumsum(-1) > 0
        if ((steps > 0) & falls).any() and ((steps < 0) & rises).any():
            unordered += [name] if len(rows) >= FEWEST_ROWS_TO_SHUFFLE else []
        else:
            has_offsets |= tensor.dtype in INDICES and rows.ndim == 1 and not falls.any()
    # Beside offsets, other indices have their places.
    return [name for name in unordered if not (has_offsets and discrete[name].dtype in INDICES)], counters


def _uniform(values: Tensor, least: float, most: float, generator: torch.Generator) -> Tensor:
    return torch.empty(len(values), device=values.device).uniform_(least, most, generator=generator)


def _has_gaps(tensor: Tensor) -> bool:
    return all(tensor.stride()) and span(tensor).nbytes > tensor.nbytes


def _fill_gaps(tensor: Tensor, filler: int) -> None:
    """So that a stray write changes them, whatever it writes."""
    if _has_gaps(tensor):
        elements = tensor.detach().clone()
        span(tensor).view(torch.uint8).fill_(filler)
        tensor.detach().copy_(elements)
