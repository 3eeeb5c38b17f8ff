"""How far a result is from the exact one, in the norm and in its worst element."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ridgepoint.ops.pytorch.tensors import pieces

SAMPLE = 1 << 14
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
        sizes = row[:: len(row) // SAMPLE | 1].double().nan_to_num(0, 0, 0).abs()
        typical = DECILE_MULTIPLE * float(sizes[sizes > 0].quantile(0.1)) if sizes.any() else rms
        if residual is not None:
            typical = max(typical, 8 * float(residual.norm(math.inf)) / limits.eps)
        return cls(rms, max(min(rms, typical), limits.tiny))


@dataclass(frozen=True)
class Deviation:
    norm: float
    worst: float


def deviation(result: Tensor, answer: Tensor, residual: Tensor | None, scale: Scale) -> Deviation:
    """From `answer` plus `residual`. A NaN or an infinity is infinitely far from all but its like."""
    norms, worsts = [], []
    for errors, relative in element_errors(result, answer, residual, scale):
        norms.append(errors.norm(dtype=torch.float64))
        worsts.append(relative.max())
    norm = float(torch.stack(norms).norm()) / math.sqrt(answer.numel()) / scale.rms
    return Deviation(math.inf if math.isnan(norm) else norm, float(torch.stack(worsts).max()))


def element_errors(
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
