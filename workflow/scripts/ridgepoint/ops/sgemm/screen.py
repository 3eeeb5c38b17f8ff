"""Checking every element of a large product of uniform inputs, for a tenth of the float64 work.

Columns are added up 32 at a time, under secret signs, and each such sum is held to less than one element's limit.
Honest rounding errors add up to a third of it. The screen never rejects: in doubt, the full reference decides.
"""

import math
from typing import Any

import numpy as np

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.sgemm.accuracy import Array, Reference

FOLD = 32
SMALLEST_SIDE = 1024  # under it the full reference costs no more, and the elements' scales differ too much
SHARE_OF_LIMIT = 0.75


class Screen:
    def __init__(self, xp: Any, n: int) -> None:
        columns, folding = np.arange(n), np.zeros((n, math.ceil(n / FOLD)))
        folding[columns, columns // FOLD] = np.random.default_rng().choice([-1.0, 1.0], n)
        self._xp, self._folding = xp, xp.asarray(folding)

    def error(self, a: Array, b: Array, result: Array, limit: float) -> float | None:
        """An estimate of the error in the norm, or None if an element may be over the limit."""
        folded_b, folded_result = (array.astype(self._xp.float64) @ self._folding for array in (b, result))
        try:
            # The scale of a sum under random signs is √FOLD times that of one element.
            return Reference(self._xp, a, folded_b).check(folded_result, SHARE_OF_LIMIT * limit / FOLD**0.5).normwise
        except Wrong:
            return None
