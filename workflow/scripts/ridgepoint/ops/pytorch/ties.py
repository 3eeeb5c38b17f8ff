"""Holding outputs against float64, where a decision near a tie may go either way."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ridgepoint.ops.call import Imprecise, Unclear, Wrong
from ridgepoint.ops.pytorch.comparison import Comparison, Tolerance, deviation, element
from ridgepoint.ops.pytorch.decisions import Adopted, Replay, Shift, adoptable
from ridgepoint.ops.pytorch.outputs import Outputs
from ridgepoint.ops.pytorch.reference import TorchReference
from ridgepoint.ops.pytorch.tensors import FLOATS, as_numbers

PATTERNS, SEEDS = 4, 3
# A third expert moves a token about as far as the second did, though not each of its elements.
ROW_MULTIPLE = 2
# A candidate's flips are some of those that are possible, so they cannot add up to much more than all of them.
ALL_FLIPS_MULTIPLE = 2
# From this many flips in this share of an output, their number is no longer luck, and may exceed the usual this much.
MANY_FLIPS, MUCH_OF_AN_OUTPUT, USUAL_MULTIPLE = 100, 0.05, 1.15
MOSTLY_OPEN, FAR = 0.5, 0.25
NAN = 2.0**100  # as a code

Comparisons = dict[str, Comparison]  # codes and integers have none


class Ties:
    """Of one draw. Raises Rejected for codes and integers, and leaves other outputs' verdicts to its caller."""

    def __init__(
        self,
        reference: TorchReference,
        results: Outputs,
        answers: Outputs,
        tolerance: Callable[[Comparison], Tolerance],
        least: Tolerance,
    ) -> None:
        """`least` is the error that any computed operand of a decision may have."""
        self._reference, self._results, self._answers = reference, results, answers
        self._tolerance, self._least = tolerance, least
        self._adopted: Adopted = {}
        self.broken = False  # whether the candidate decided otherwise than the reference
        exact, _ = self._exact()
        self.comparisons = {
            name: Comparison(name, answer.shape, results[name], answer, exact[name], exact[name])
            for name, answer in answers.items()
            if answer.dtype in FLOATS and answer.numel()
        }
        if results is not answers and self._off(exact):
            self._settle(exact)

    def _exact(self, shift: Shift | None = None) -> tuple[Outputs, Replay | None]:
        record = self._reference.record
        replay = Replay(record, self._least, self._adopted, shift) if record else None
        exact = self._reference.residuals(self._answers, replay)
        return {
            name: each if self._answers[name].dtype in FLOATS else _codes(each) for name, each in exact.items()
        }, replay

    def _off(self, nearest: Outputs) -> list[str]:
        """The outputs that are too far from these."""
        off = []
        for name, answer in self._answers.items():
            if name in self.comparisons:
                if (each := self.comparisons[name]).nearest is not nearest[name]:
                    each = self.comparisons[name] = replace(each, nearest=nearest[name])
                if self._reference.record and not self._tolerance(each).admits(each.found):
                    off.append(name)
            elif answer.numel() and self._misses(name, nearest[name]).any():
                off.append(name)
        return off

    def _misses(self, name: str, nearest: Tensor) -> Tensor:
        got = _codes(self._results[name])
        return (got != nearest) & (got != _codes(self._answers[name]))

    def _settle(self, centre: Outputs) -> None:
        self.broken, record = True, self._reference.record
        if record and (adopted := adoptable(record, self._results, self._answers)):
            self._adopted = adopted
            centre, replay = self._exact()
            if replay and replay.fault:
                raise replay.fault
        if not (contested := self._off(centre)):
            return
        ranges = {name: Range(centre[name]) for name in contested}
        nearest, rechosen, off = centre, False, contested
        # One decision may feed the next, as a scale does its codes, so they do not all move the same way.
        count = len(record.decisions) if record else 0
        ways = [(pattern, 0) for pattern in range(PATTERNS if count > 2 else max(count, 1))]
        for way in [*ways, *((0, seed + 1) for seed in range(SEEDS))] if record else []:
            for sign in (1, -1):
                rechosen |= self._widen(ranges, Shift(sign, *way))[1]
            nearest = centre | {name: self._nearest(name, each, rechosen) for name, each in ranges.items()}
            if not (off := self._off(nearest)):
                break
        for name in (name for name in off if name not in self.comparisons):
            at = int(self._misses(name, nearest[name]).view(-1).byte().argmax())
            got, wanted = (as_numbers(each[name]).view(-1)[at].item() for each in (self._results, self._answers))
            raise Wrong(f"{element(name, self._answers[name].shape, at)} is {got}, not {wanted}")
        self._require_no_bias(ranges)
        if not off:
            self._require_few_flips(ranges, rechosen)

    def _widen(self, ranges: dict[str, "Range"], shift: Shift) -> tuple[int, bool]:
        """Returns how many decisions flipped, and whether a choice did."""
        try:
            exact, replay = self._exact(shift)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError, IndexError):  # an output's size depends on the decisions
            return 0, False
        assert replay
        for name, each in ranges.items():
            each.include(exact[name], self.comparisons.get(name))
        return replay.flips, replay.rechosen

    def _nearest(self, name: str, reached: "Range", rechosen: bool) -> Tensor:
        is_open = reached.low < reached.high
        if name in self.comparisons:
            width = reached.high - reached.low
            slack = ROW_MULTIPLE * width.amax(-1, keepdim=True) * is_open if width.ndim else ROW_MULTIPLE * width
            return self._offset(name).clamp(reached.low - slack, reached.high + slack)
        got = _codes(self._results[name])
        if rechosen:
            return torch.where(is_open, got.clamp(reached.low.min(), reached.high.max()), reached.centre)
        nearest = got.clamp(reached.low, reached.high)
        if self._reference.record and self._reference.record.packs and not got.is_floating_point():
            return torch.where((got ^ reached.centre) & ~reached.flipped_bits == 0, got, nearest)
        return nearest

    def _offset(self, name: str) -> Tensor:
        """The result, as a residual."""
        each = self.comparisons[name]
        return (each.result.to(each.residual.dtype) - each.answer).nan_to_num_(0, 0, 0)

    def _require_no_bias(self, ranges: dict[str, "Range"]) -> None:
        """Ties can leave every element open, but they excuse a common factor only as far as flips bring one."""
        for name, reached in ranges.items():
            if (each := self.comparisons.get(name)) and (tolerance := self._tolerance(each)).gross.admits(each.found):
                centred = replace(each, residual=reached.centre, nearest=reached.centre)
                if wrong := centred.biased(tolerance.norm + ALL_FLIPS_MULTIPLE * reached.bias):
                    raise wrong

    def _require_few_flips(self, ranges: dict[str, "Range"], rechosen: bool) -> None:
        """Any one decision may be off by the limit of an element, but not all of them."""
        distances = {}
        for name, reached in ranges.items():
            is_mostly_open = float((reached.low < reached.high).float().mean()) > MOSTLY_OPEN
            if each := self.comparisons.get(name):
                tolerance, errors = self._tolerance(each), (self._offset(name) - reached.centre).abs()
                rounding = tolerance.norm * each.scale.rms * each.answer.numel() ** 0.5
                distance = float(errors.norm()) - rounding
                is_far = deviation(each.result, each.answer, reached.centre, each.scale).norm > FAR
                if distance > ALL_FLIPS_MULTIPLE * reached.farthest:
                    raise replace(each, nearest=reached.centre).rejection(tolerance)
                missed = errors > tolerance.worst * (each.answer.abs() + each.scale.typical)
            else:
                missed = self._misses(name, reached.centre)
                distance, is_far = float(missed.sum()) ** 0.5, rechosen
            if is_far and is_mostly_open:
                raise Unclear(f"it differs from the reference where ties leave {name} open, which is most of it")
            if (share := float(missed.float().mean())) > MUCH_OF_AN_OUTPUT:
                distances[name] = distance, share
        usual = {name: Range(ranges[name].centre) for name in distances}
        if usual and max(self._widen(usual, Shift(sign, usual=True))[0] for sign in (1, -1)) >= MANY_FLIPS:
            for name, (distance, share) in distances.items():
                if distance > USUAL_MULTIPLE * usual[name].farthest:
                    raise Imprecise(f"it rounds or chooses otherwise in {share:.0%} of {name}, more than ties explain")


class Range:
    """What one output has been, with decisions near ties going either way."""

    def __init__(self, centre: Tensor) -> None:
        self.centre = self.low = self.high = centre
        self.flipped_bits: Tensor | int = 0
        self.farthest = 0.0  # in the norm; a code that differs counts as 1
        self.bias = 0.0  # the largest, up or down

    def include(self, other: Tensor, floats: Comparison | None) -> None:
        self.low, self.high = torch.minimum(self.low, other), torch.maximum(self.high, other)
        if not other.is_floating_point():
            self.flipped_bits = self.flipped_bits | (other ^ self.centre)
        moved = other - self.centre if floats else (other != self.centre).float()
        self.farthest = max(self.farthest, float(moved.norm()))
        if floats:
            flipped = replace(floats, result=floats.answer + other, residual=self.centre, nearest=self.centre)
            self.bias = max(self.bias, abs(flipped.bias()))


def _codes(tensor: Tensor) -> Tensor:
    numbers = as_numbers(tensor)
    return numbers.nan_to_num(NAN) if numbers.is_floating_point() else numbers
