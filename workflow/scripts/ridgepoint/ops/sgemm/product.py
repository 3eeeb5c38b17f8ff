"""One product on the device: the arrays that kernels are given, and the values that go into them."""

import ctypes
import math
import secrets
from functools import cached_property

import cupy

from ridgepoint.build.probes import Probes
from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.screen import SMALLEST_SIDE, Screen
from ridgepoint.ops.sgemm.values import HardValues, Values, guarded

SEED_BITS = 24  # all that the fill probe uses


class Product:
    def __init__(self, case: Case, library: ctypes.CDLL) -> None:
        self.case, self.library, self._probes = case, library, Probes(library)
        self.first = HardValues(case) if case.inputs else Values(case)
        self.first.fill(self._probes, seed=1)
        self.arrays = {name: guarded(case, name) for name in ("C", *self.first.inputs)}
        self.result = cupy.zeros(self.first.reference.exact.shape, cupy.float32)
        self._draws = 0
        self._rehearse()

    def drawn(self) -> Values:
        """A family takes too long to make for each sample. Negating A and B in turn still spoils a stale result."""
        self._draws += 1
        if isinstance(self.first, HardValues):
            self.first.negate("AB"[self._draws % 2])
            return self.first
        return self.fresh()

    def fresh(self) -> Values:
        self._fresh.fill(self._probes, secrets.randbits(SEED_BITS))
        return self._fresh

    def load(self, values: Values) -> None:
        self.arrays["C"].poison()
        for name, operand in values.inputs.items():
            self.arrays[name].take(operand)

    def check_bounds(self, values: Values) -> None:
        self.arrays["C"].check_guards()
        for name in values.inputs.keys() - {"C"}:
            self.arrays[name].check_equals(values.inputs[name])

    def screened(self, values: Values, limit: float) -> float | None:
        """The result's error, if the screen is in use and has no doubt."""
        a, b = values.operand("A"), values.operand("B")
        return self._screen.error(a, b, self.result, limit) if self._screen else None

    def _rehearse(self) -> None:
        """CuPy compiles the checks on their first use, which must not count towards a kernel's timeout."""
        self.load(self.first)
        self.check_bounds(self.first)
        self.screened(self.first, math.inf)
        if not self.case.inputs:
            self.first.reference.check(self.result, math.inf)

    @cached_property
    def _screen(self) -> Screen | None:
        case = self.case
        plain = case == Case(case.m, case.n, case.k, layout=case.layout, batch=case.batch)
        return Screen(cupy, case.n) if plain and min(case.m, case.n, case.k) >= SMALLEST_SIDE else None

    @cached_property
    def _fresh(self) -> Values:
        return Values(self.case)
