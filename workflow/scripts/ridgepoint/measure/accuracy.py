"""Judging a result against float64, every element of it. Works on NumPy and CuPy arrays alike."""

import math
from dataclasses import dataclass
from typing import Any

from ridgepoint.errors import RidgepointError

Array = Any

# The largest |C − ref| / (|A|·|B|) for each accuracy class. On ±1 inputs FP32 sums stay under 1e-6, and TF32's
# do not. The textbook bound, K·2⁻²⁴, would let TF32 pass as FP32.
LIMITS = {"fp32": 2e-6, "tf32": 2e-3}
BLOCK_ELEMENTS = 1 << 24  # bounds the float64 temporaries
TINY = 1e-300  # so that an output with no terms must be exactly zero


class Wrong(RidgepointError):
    """A kernel's result or side effect is not what was asked for."""


@dataclass(frozen=True)
class Error:
    normwise: float
    worst: float


def row_blocks(rows: int, width: int) -> list[slice]:
    step = max(1, BLOCK_ELEMENTS // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


class Reference:
    """alpha·A·B + beta·C in float64, and the scale |alpha|·|A|·|B| + |beta·C| that its errors are held against."""

    def __init__(self, xp: Any, a: Array, b: Array, alpha: float = 1.0, beta: float = 0.0, c: Array = None) -> None:
        self._xp = xp
        self.exact, self.scale = xp.empty((2, a.shape[0], b.shape[1]), xp.float64)
        blocks = row_blocks(a.shape[0], max(b.shape))
        wide_b = b.astype(xp.float64)
        for rows in blocks:
            self.exact[rows] = alpha * (a[rows].astype(xp.float64) @ wide_b)
        xp.abs(wide_b, out=wide_b)
        for rows in blocks:
            self.scale[rows] = abs(alpha) * (abs(a[rows].astype(xp.float64)) @ wide_b) + TINY
            if beta:
                kept = beta * c[rows].astype(xp.float64)
                self.exact[rows] += kept
                self.scale[rows] += abs(kept)
        self._norm = math.sqrt(sum(float(xp.square(self.exact[rows]).sum()) for rows in blocks))

    def check(self, result: Array, limit: float, sign: int = 1) -> Error:
        """Raise Wrong at the first element further than `limit` of its scale from `sign` times the reference."""
        squares = worst = 0.0
        for rows in row_blocks(*result.shape):
            difference = result[rows] - self.exact[rows] if sign > 0 else result[rows] + self.exact[rows]
            relative = abs(difference) / self.scale[rows]
            squares += float(self._xp.square(difference).sum())
            worst = max(worst, float(relative.max()))
            if worst > limit or math.isnan(squares):  # a maximum may pass over a NaN, but a sum cannot
                row, col = divmod(int((relative <= limit).argmin()), result.shape[1])
                raise self._wrong(result, rows.start + row, col, sign, limit)
        return Error(math.sqrt(squares) / (self._norm or 1.0), worst)

    def _wrong(self, result: Array, row: int, col: int, sign: int, limit: float) -> Wrong:
        got, exact = float(result[row, col]), sign * float(self.exact[row, col])
        if math.isnan(got):
            return Wrong(f"C[{row},{col}] is NaN or was never written; it should be {exact:.8g}")
        relative = abs(got - exact) / float(self.scale[row, col])
        return Wrong(
            f"C[{row},{col}] is {got:.8g}, not {exact:.8g}: off by {relative:.2g} of |A|·|B|, limit {limit:.2g}"
        )


def hard_input_limit(xp: Any, wide_a: Array, wide_b: Array, by_cublas: Array, reference: Reference) -> float:
    """What honest FP32 needs on these inputs: 4× cuBLAS's error or 2× a sequential sum's, if that is over the limit."""
    sequential = xp.zeros(reference.exact.shape, xp.float32)
    for k in range(wide_a.shape[1]):
        sequential += (wide_a[:, k : k + 1] * wide_b[k]).astype(xp.float32)
    library, plain = (reference.check(result, math.inf).worst for result in (by_cublas, sequential))
    return max(LIMITS["fp32"], 4 * library, 2 * plain)
