"""Every family of inputs by name, and a case's matrices from it."""

import numpy as np

from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.inputs import FAMILIES
from ridgepoint.ops.sgemm.real_inputs import REAL_FAMILIES

EVERY_FAMILY = FAMILIES | REAL_FAMILIES
# Their inputs or results hold subnormal numbers, Inf or NaN.
BEYOND_NORMAL_NUMBERS = ("near_smallest", "gaussian_kernel", "cholesky", "inf_nan", "infinite_row")


def stored_operands(case: Case) -> dict[str, np.ndarray]:
    """A and B as the case stores them, the same on every call. Nothing for a case without a family."""
    if not case.inputs:
        return {}
    rng = np.random.default_rng(0)
    pairs = [EVERY_FAMILY[case.inputs](rng, case.m, case.n, case.k) for _ in range(case.batch)]
    stacks = {}
    for name, letter, matrices in zip("AB", case.layout, zip(*pairs, strict=True), strict=True):
        stacks[name] = np.array([matrix.T if letter == "T" else matrix for matrix in matrices[: case.stored(name)[0]]])
    return stacks
