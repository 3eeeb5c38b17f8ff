"""What honest FP32 needs on hard inputs, where it may err by more than on uniform ones."""

import math
from typing import Any

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.sgemm.accuracy import LIMITS, Array, Reference

SUMMED_ELEMENTS = 1 << 20  # of a larger product, evenly spaced rows stand for all


def cublas_limit(reference: Reference, by_cublas: Array, k: int) -> float:
    try:
        return _bounded(4 * reference.check(by_cublas, math.inf).worst, k)
    except Wrong:  # a NaN of its own making earns no one any room
        return LIMITS["fp32"]


def sequential_limit(xp: Any, wide_a: Array, wide_b: Array) -> float:
    """Twice the error of adding the terms in order. It takes K steps, so ask only when the other limit is passed."""
    wide_a = wide_a[..., :: math.ceil(wide_a.shape[-2] * wide_b.shape[-1] / SUMMED_ELEMENTS), :]
    reference, k = Reference(xp, wide_a, wide_b), wide_a.shape[-1]
    sums = xp.zeros(reference.exact.shape, xp.float64)
    for index in range(k):
        sums += _rounded(xp, wide_a[..., index : index + 1] * wide_b[..., index : index + 1, :])
        sums = _rounded(xp, sums)
    return _bounded(2 * reference.check(sums, math.inf).worst, k)


def _rounded(xp: Any, wide: Array) -> Array:
    """To FP32's 24 bits but not to its range, where CuPy would flush small sums and so widen the limit without end."""
    return ((wide.view(xp.int64) + (1 << 28)) & -(1 << 29)).view(xp.float64)


def _bounded(limit: float, k: int) -> float:
    """No order of FP32 additions errs by more than the textbook bound."""
    return max(LIMITS["fp32"], min(limit, k * 2.0**-24))
