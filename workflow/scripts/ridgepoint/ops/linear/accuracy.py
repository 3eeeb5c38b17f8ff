"""Judging columns of a product against float64. Works on NumPy and CuPy stacks of bits."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ridgepoint.ops.call import Imprecise, Judgement
from ridgepoint.ops.linear.case import Case
from ridgepoint.ops.linear.formats import decode
from ridgepoint.ops.sgemm.accuracy import TINY, Array, wrong_element

BLOCK_ELEMENTS = 1 << 25  # bounds the float64 temporaries
STEADY_ELEMENTS = 256  # with fewer, the error in the norm is luck
SMALLEST_FP16 = 2.0**-24


def column_blocks(case: Case) -> list[slice]:
    step = max(1, BLOCK_ELEMENTS // (case.batch * max(case.m, case.k)))
    return [slice(start, start + step) for start in range(0, case.n, step)]


def judge(xp: Any, case: Case, a: Array, b: Array, result: Array, blocks: Iterable[slice]) -> Judgement:
    """An element may be off by the rounding to its type, and by the format's share of |A|·|B| besides."""
    form, result_form = case.format_of("A"), case.format_of("C")
    wide_a = decode(xp, form, a)
    wide_a = wide_a.swapaxes(1, 2) if case.layout[0] == "T" else wide_a
    sizes_a, underflow = abs(wide_a), SMALLEST_FP16 * (result_form.name == "fp16")
    squares = exact_squares = worst = count = 0.0
    for columns in blocks:
        stored_n_by_k = case.layout[1] == "T"
        wide_b = decode(xp, form, b[:, columns]).swapaxes(1, 2) if stored_n_by_k else decode(xp, form, b[..., columns])
        exact, got = _product(wide_a, wide_b), decode(xp, result_form, result[..., columns])
        difference = abs(got - exact)
        beyond_rounding = difference - (result_form.rounding * abs(exact) + underflow)
        relative = beyond_rounding / (_product(sizes_a, abs(wide_b)) + TINY)
        squares += float(xp.square(difference).sum())
        exact_squares += float(xp.square(exact).sum())
        worst, count = max(worst, float(relative.max())), count + exact.size
        if worst > form.summing or math.isnan(squares):
            index = tuple(map(int, np.unravel_index(int((relative <= form.summing).argmin()), relative.shape)))
            place = (*index[: int(case.batch > 1)], index[1], columns.start + index[2])
            raise wrong_element(place, float(got[index]), float(exact[index]), float(relative[index]), form.summing)
    error = math.sqrt(squares / (exact_squares or 1.0))
    if result_form.rounding and count >= STEADY_ELEMENTS and error > result_form.rounding:
        raise Imprecise(f"its error in the norm is {error:.2g}, over the limit of {result_form.rounding:.2g}")
    return Judgement(error, worst, form.summing)


def _product(a: Array, b: Array) -> Array:
    """CuPy copies a transposed stack, but not a transposed matrix."""
    return (a[0] @ b[0])[None] if len(a) == 1 else a @ b
