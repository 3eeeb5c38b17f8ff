"""Judging a result against float64, every element of it. Works on NumPy and CuPy matrices, and on stacks of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgepoint.ops.call import Wrong

Array = Any

# The largest |C − ref| / (|A|·|B|) for each accuracy class. On ±1 inputs FP32 sums stay under 1e-6, and TF32's
# do not. The textbook bound, K·2⁻²⁴, would let TF32 pass as FP32.
LIMITS = {"fp32": 2e-6, "tf32": 2e-3}
SMALLEST = 2.0**-149  # what each term of an FP32 sum may lose to underflow
BLOCK_ELEMENTS = 1 << 24  # bounds the float64 temporaries
TINY = 1e-300  # so that an output with no terms must be zero


@dataclass(frozen=True)
class Error:
    normwise: float
    worst: float


def widened(xp: Any, array: Array) -> Array:
    """In float64, with the subnormal numbers that CuPy's own conversion, built with -ftz=true, turns into zeros."""
    wide, bits = array.astype(xp.float64), array.view(xp.int32)
    lost = (bits & 0x7FFFFF).astype(xp.float64) * SMALLEST
    return xp.where(wide == 0, xp.where(bits < 0, -lost, lost), wide)


class Reference:
    """alpha·A·B + beta·C + bias in float64, and the sum of its terms' magnitudes, which errors are held against."""

    def __init__(
        self, xp: Any, a: Array, b: Array, alpha: float = 1.0, beta: float = 0.0, c: Array = None, bias: Array = None
    ) -> None:
        self._xp, self._underflow = xp, a.shape[-1] * SMALLEST
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        self.exact, self.scale = xp.empty((2, *shape), xp.float64)
        step = max(1, BLOCK_ELEMENTS // (math.prod(shape[:-2]) * max(b.shape[-2:])))
        self._blocks = [np.s_[..., start : start + step, :] for start in range(0, shape[-2], step)]
        wide_b = b.astype(xp.float64)
        for rows in self._blocks:
            self.exact[rows] = alpha * (a[rows].astype(xp.float64) @ wide_b)
        xp.abs(wide_b, out=wide_b)
        for rows in self._blocks:
            self.scale[rows] = abs(alpha) * (abs(a[rows].astype(xp.float64)) @ wide_b) + TINY
            for term in (beta * c[rows].astype(xp.float64) if beta else None, bias):
                if term is not None:
                    self.exact[rows] += term
                    self.scale[rows] += abs(term)
        self._finite = math.isfinite(squares := self._squares(self.exact))
        if not self._finite:
            self.scale = xp.where(xp.isfinite(self.exact), self.scale, 1.0)
            squares = self._squares(xp.where(xp.isfinite(self.exact), self.exact, 0.0))
        self._norm = math.sqrt(squares) or 1.0

    def negate(self) -> None:
        self.exact *= -1.0

    def check(self, result: Array, limit: float) -> Error:
        """Raise Wrong at the first element further off than `limit` of its scale, beyond what underflow explains."""
        squares = worst = 0.0
        for rows in self._blocks:
            got, exact = result[rows], self.exact[rows]
            difference = abs(got - exact)
            if not self._finite:  # Inf and NaN must stand where the reference has them
                difference = self._xp.where((got == exact) | ((got != got) & (exact != exact)), 0.0, difference)
            relative = (difference - self._underflow) / self.scale[rows]
            squares += float(self._xp.square(difference).sum())
            worst = max(worst, float(relative.max()))
            if worst > limit or math.isnan(squares):  # a maximum may pass over a NaN, but a sum cannot
                *stacked, row, col = map(int, np.unravel_index(int((relative <= limit).argmin()), relative.shape))
                index = (*stacked, rows[1].start + row, col)
                got, exact, scale = (float(array[index]) for array in (result, self.exact, self.scale))
                raise wrong_element(index, got, exact, abs(got - exact) / scale, limit)
        return Error(math.sqrt(squares) / self._norm, worst)

    def _squares(self, values: Array) -> float:
        return sum(float(self._xp.square(values[rows]).sum()) for rows in self._blocks)


def wrong_element(index: Sequence[int], got: float, exact: float, relative: float, limit: float) -> Wrong:
    place = f"C[{','.join(map(str, index))}]"
    if math.isnan(got):
        return Wrong(f"{place} is NaN or was never written; it should be {exact:.8g}")
    return Wrong(f"{place} is {got:.8g}, not {exact:.8g}: off by {relative:.2g} of |A|·|B|, limit {limit:.2g}")
