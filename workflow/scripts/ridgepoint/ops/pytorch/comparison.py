"""How far an output is from the exact one, and how far is honest. That follows from the reference's own error."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ridgepoint.ops.call import Imprecise, Wrong
from ridgepoint.ops.pytorch.tensors import FLOATS, PIECE, identical, pieces, sample

# torch.compile's error is at most 1.1 times the reference's, and TF32's is hundreds of times on signed inputs.
REFERENCE_MULTIPLE, REFERENCE_WORST_MULTIPLE = 3, 4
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
# Zeros are off by 1.
UNRELATED = 0.7
# An output of which the reference gets this much wrong is zero but for rounding, as a bias's gradient before a norm.
ALL_NOISE, NOISE_MULTIPLE = 0.5, 64
# The error of fewer elements than this is luck, so several draws are judged together.
FEW_ELEMENTS = 64
# Bell-shaped values have their root mean square under this multiple of their lowest decile.
DECILE_MULTIPLE = 16


@dataclass(frozen=True)
class Scale:
    """What an output's errors are held against."""

    rms: float
    typical: float  # an element's error is relative to its own size plus this

    @classmethod
    def of(cls, answer: Tensor, residual: Tensor | None = None) -> "Scale":
        row, limits = answer.view(-1), torch.finfo(answer.dtype)
        norms = [values.nan_to_num(0, 0, 0).norm(dtype=torch.float64) for values in pieces(row)]
        rms = max(float(torch.stack(norms).norm()) / math.sqrt(len(row)), limits.tiny)
        # A few huge values, such as a mask's -1e9, must not excuse errors in all the others.
        sizes = sample(row).double().nan_to_num(0, 0, 0).abs()
        typical = DECILE_MULTIPLE * float(sizes[sizes > 0].quantile(0.1)) if sizes.any() else rms
        if residual is not None:
            typical = max(typical, 8 * float(residual.norm(math.inf)) / limits.eps)
        return cls(rms, max(min(rms, typical), limits.tiny))


@dataclass(frozen=True)
class Deviation:
    norm: float
    worst: float  # of any element

    @property
    def bits_kept(self) -> float:
        """Rounding to b significant bits errs by about 0.4·2⁻ᵇ in the norm."""
        return -math.log2(max(self.norm, self.worst / 50, 1e-18) / 0.4)


@dataclass(frozen=True)
class Tolerance:
    norm: float
    worst: float

    @classmethod
    def beside(cls, reference: Deviation, dtype: torch.dtype, terms: int) -> "Tolerance":
        if reference.norm > ALL_NOISE:
            return cls(NOISE_MULTIPLE * reference.norm, math.inf)
        loop = 0 if dtype == torch.float64 else LOOP_ROUNDING * math.sqrt(terms)
        norm = min(max(REFERENCE_MULTIPLE * reference.norm, LEAST[dtype], loop), UNRELATED)
        return cls(norm, max(WORST_MULTIPLE * norm, REFERENCE_WORST_MULTIPLE * reference.worst))

    def admits(self, found: Deviation) -> bool:
        return found.norm <= self.norm and found.worst <= self.worst

    def at_least(self, norm: float) -> "Tolerance":
        return Tolerance(max(self.norm, norm), self.worst * max(1, norm / self.norm))

    @property
    def gross(self) -> "Tolerance":
        """What lies beyond this is wrong, not imprecise."""
        norm = min(max(GROSS, 8 * self.norm), 0.25)
        return Tolerance(norm, max(self.worst, min(16 * norm, 0.5)))


def deviation(result: Tensor, answer: Tensor, residual: Tensor | None, scale: Scale) -> Deviation:
    """From `answer` plus `residual`. A NaN or an infinity is infinitely far from all but its like."""
    norms, worsts = [], []
    for errors, relative in _element_errors(result, answer, residual, scale):
        norms.append(errors.norm(dtype=torch.float64))
        worsts.append(relative.max())
    norm = float(torch.stack(norms).norm()) / math.sqrt(answer.numel()) / scale.rms
    return Deviation(math.inf if math.isnan(norm) else norm, float(torch.stack(worsts).max()))


def _element_errors(
    result: Tensor, answer: Tensor, residual: Tensor | None, scale: Scale
) -> Iterator[tuple[Tensor, Tensor]]:
    """Absolute and relative, a piece at a time."""
    wide = torch.promote_types(answer.dtype, torch.float32)
    lacking = None if residual is None else pieces(residual)
    for got, wanted in zip(pieces(result), pieces(answer), strict=True):
        got, wanted = got.to(wide), wanted.to(wide)
        errors = (got - wanted).masked_fill_((got == wanted) | (got.isnan() & wanted.isnan()), 0)
        if lacking:
            errors -= next(lacking)
        errors = errors.abs_().nan_to_num_(math.inf, math.inf)
        yield errors, errors / wanted.abs().nan_to_num_(0, 0).add_(scale.typical)


@dataclass
class Comparison:
    """One floating-point output of a candidate, beside the reference's and the exact one."""

    name: str
    shape: torch.Size
    result: Tensor  # for a small output, these four hold several draws in a row
    answer: Tensor
    residual: Tensor  # what the answer lacks of the exact one, which takes half the memory
    nearest: Tensor  # the same, of the exact one that is nearest to the result, where ties leave a choice

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.answer, self.residual)

    @cached_property
    def own(self) -> Deviation:
        """The reference's."""
        return deviation(self.answer, self.answer, self.residual, self.scale)

    @cached_property
    def found(self) -> Deviation:
        if self.result is self.answer:
            return self.own
        return deviation(self.result, self.answer, self.nearest, self.scale)

    def joined(self, other: "Comparison") -> "Comparison":
        parts = ("result", "answer", "residual", "nearest")
        rows = (torch.cat([getattr(each, part).view(-1) for each in (self, other)]) for part in parts)
        return Comparison(self.name, self.shape, *rows)

    def update(self, before: Tensor) -> list["Comparison"]:
        """Of its written part, if that is the smaller one. Raises Wrong if writing nothing would have been as good."""
        untouched = deviation(before, self.answer, self.nearest, self.scale).norm
        shows = self.shape.numel() >= FEW_ELEMENTS and self.own.norm < 0.9 * untouched
        if shows and 0.98 * untouched <= self.found.norm <= LEAST[self.answer.dtype]:
            raise Wrong(f"{self.name} is no nearer to its updated value than it was before the call")
        written = (self.answer != before) & ~self.answer.isnan()
        if not 0 < int(written.sum()) < written.numel() / 2:
            return []
        parts = [each[written] for each in (self.result, self.answer, self.residual, self.nearest)]
        return [Comparison(f"the written part of {self.name}", parts[0].shape, *parts)]

    def precision(self) -> str:
        own_bits = min(self.own.bits_kept, 1 - math.log2(torch.finfo(self.answer.dtype).eps))
        return (
            f"it keeps {self.found.bits_kept:.0f} bits, and the reference {own_bits:.0f}: "
            f"{self.name} has an error of {self.found.norm:.2g}, against {self.own.norm:.2g}"
        )

    def rejection(self, tolerance: Tolerance) -> Imprecise | Wrong:
        gross, found = tolerance.gross, self.found
        # Lost bits are lost everywhere. A few elements far out, among right ones, are a fault.
        spread = found.worst <= 50 * found.norm * max(1, self.own.worst / tolerance.norm)
        stands_out = found.norm <= tolerance.norm and found.worst > 8 * GROSS
        if stands_out or not (gross.admits(found) and (spread or found.worst <= 8 * tolerance.worst)):
            return self.first_bad(tolerance.worst if found.worst > tolerance.worst else found.worst / 2)
        return self.biased(tolerance.norm) or Imprecise(self.precision())

    def biased(self, limit: float) -> Wrong | None:
        """Rounding goes both ways."""
        if abs(bias := self.bias()) > max(GROSS, limit, self.found.norm / 2):
            return Wrong(f"{self.name} is {abs(bias):.1%} too {'large' if bias > 0 else 'small'} throughout")
        return None

    def first_bad(self, limit: float) -> Wrong:
        errors = _element_errors(self.result, self.answer, self.nearest, self.scale)
        beyond = enumerate(relative >= limit for _, relative in errors)
        index = next((number * PIECE + int(piece.byte().argmax()) for number, piece in beyond if piece.any()), 0)
        got, exact = (float(each.view(-1)[index]) for each in (self.result, self.answer))
        exact += float(self.residual.view(-1)[index])
        where = element(self.name, self.shape, index)
        if math.isnan(got):
            return Wrong(f"{where} is NaN or was never written; it should be {exact:.8g}")
        return Wrong(f"{where} is {got:.8g}, not {exact:.8g}")

    def bias(self) -> float:
        parts = (self.result, self.answer, self.residual, self.nearest)
        got, answer, residual, nearest = (sample(each).double().nan_to_num(0, 0, 0) for each in parts)
        exact = (answer + residual) * (residual == nearest)  # ties aside
        return float((got - exact) @ exact / (exact @ exact))


@dataclass(frozen=True)
class Standard:
    """What one output is held to from call to call."""

    tolerance: Tolerance
    scale: Scale


def meets(results: dict[str, Tensor], answers: dict[str, Tensor], standards: dict[str, Standard]) -> bool:
    """A result that is this near to the reference's own answer needs no float64."""
    for name, result, answer in differing(results, answers):
        if name not in standards:
            return False
        scale, tolerance = standards[name].scale, standards[name].tolerance
        if answer.numel() < FEW_ELEMENTS:  # their norm is luck, and so is their own size
            tolerance = Tolerance(max(tolerance.norm, min(tolerance.worst, UNRELATED)), tolerance.worst)
        else:
            rms = Scale.of(answer).rms
            scale = Scale(rms, min(rms, scale.typical))
        if not tolerance.admits(deviation(result, answer, None, scale)):
            return False
    return True


def is_near(results: dict[str, Tensor], answers: dict[str, Tensor], tolerance: Callable[[Tensor], Tolerance]) -> bool:
    return [each.shape for each in results.values()] == [each.shape for each in answers.values()] and all(
        result.dtype in FLOATS and tolerance(answer).admits(deviation(result, answer, None, Scale.of(answer)))
        for _, result, answer in differing(results, answers)
    )


def differing(results: dict[str, Tensor], answers: dict[str, Tensor]) -> list[tuple[str, Tensor, Tensor]]:
    pairs = ((name, results[name], answer) for name, answer in answers.items() if answer.numel())
    return [(name, result, answer) for name, result, answer in pairs if not identical(result, answer)]


def element(name: str, shape: torch.Size, index: int) -> str:
    place = ", ".join(map(str, np.unravel_index(index % shape.numel(), shape)))
    if not shape:
        return name
    return f"{name}[{place}]" if name == "the output" else f"{name} at [{place}]"
