"""One case on the device: guarded operands and their float64 reference."""

import math

import cupy
import numpy as np

from ridgepoint.measure.accuracy import LIMITS, Reference, Wrong, hard_input_limit
from ridgepoint.measure.cases import Case
from ridgepoint.measure.device.probes import Probes
from ridgepoint.measure.guards import Guarded
from ridgepoint.measure.inputs import FAMILIES


class Problem:
    def __init__(self, case: Case, probes: Probes) -> None:
        self.case = case
        self._a = Guarded(cupy, "A", case.m, case.k, case.pad)
        self._b = Guarded(cupy, "B", case.k, case.n, case.pad)
        self._c = Guarded(cupy, "C", case.m, case.n, case.pad)
        self.operands = a, b, c = self._a.matrix, self._b.matrix, self._c.matrix
        if case.inputs:
            drawn = FAMILIES[case.inputs](np.random.default_rng(0), case.m, case.n, case.k)
            a[...], b[...] = map(cupy.asarray, drawn)
            # Widened on the host, because CuPy compiles with -ftz=true and would turn subnormal inputs into zeros.
            exact_a, exact_b = (cupy.asarray(operand.astype(np.float64)) for operand in drawn)
        else:
            exact_a, exact_b = a, b
            probes.fill_uniform(a, seed=1)
            probes.fill_uniform(b, seed=2)
        probes.fill_uniform(c, seed=3)
        self._first_c = c.copy() if case.beta else None
        self.snapshot = cupy.empty(c.shape, cupy.float32)
        self.reference = Reference(cupy, exact_a, exact_b, case.alpha, case.beta, self._first_c)
        self.limits = dict(LIMITS)
        if case.inputs:
            self.limits["fp32"] = hard_input_limit(cupy, exact_a, exact_b, a @ b, self.reference)
        self._checksums = self._a.checksum(), self._b.checksum()
        self._negations = 0
        # CuPy compiles the checks on their first use, which must not count towards a kernel's timeout.
        self.reference.check(c, math.inf)
        self._c.check_guards()

    @property
    def sign(self) -> int:
        """Of the product now, relative to the reference."""
        return (-1) ** self._negations

    def reset_output(self) -> None:
        if self._first_c is None:
            self._c.poison()
        else:
            self._c.matrix[...] = self._first_c

    def change_inputs(self) -> None:
        """Negate A and B in turn, so that neither a stale result nor a cached operand is right. Needs beta = 0."""
        (self._a, self._b)[self._negations % 2].negate()
        self._negations += 1

    def take_snapshot(self) -> None:
        self.snapshot[...] = self._c.matrix

    def check_bounds(self) -> None:
        self._c.check_guards()
        for operand, checksum in zip((self._a, self._b), self._checksums, strict=True):
            if operand.checksum() != checksum:
                raise Wrong(f"wrote out of bounds, into or beside {operand.name}")
