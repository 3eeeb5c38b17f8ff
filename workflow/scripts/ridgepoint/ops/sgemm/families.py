"""Every family of inputs by name, and a case's matrices from it."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.inputs import FAMILIES
from ridgepoint.ops.sgemm.real_inputs import REAL_FAMILIES

EVERY_FAMILY = FAMILIES | REAL_FAMILIES
# Their inputs or results hold subnormal numbers, Inf or NaN.
BEYOND_NORMAL_NUMBERS = ("near_smallest", "gaussian_kernel", "cholesky", "inf_nan", "infinite_row", "misleading")
CASES_AHEAD = 3

Stacks = dict[str, np.ndarray]

_ahead: dict[Case, Future[Stacks]] = {}


def make_ahead(coming: list[Case]) -> None:
    """Making a large case's matrices takes the host as long as timing several cases takes the GPU."""
    for case in coming[:CASES_AHEAD]:
        if case.inputs and case not in _ahead:
            _ahead[case] = ThreadPoolExecutor(1).submit(_made, case)


def stored_operands(case: Case) -> Stacks:
    """A and B as the case stores them, the same on every call. Nothing for a case without a family."""
    return _ahead.pop(case).result() if case in _ahead else _made(case)


def _made(case: Case) -> Stacks:
    if not case.inputs:
        return {}
    rng = np.random.default_rng(0)
    pairs = [EVERY_FAMILY[case.inputs](rng, case.m, case.n, case.k) for _ in range(case.batch)]
    stacks = {}
    for name, letter, matrices in zip("AB", case.layout, zip(*pairs, strict=True), strict=True):
        stacks[name] = np.array([matrix.T if letter == "T" else matrix for matrix in matrices[: case.stored(name)[0]]])
    return stacks
