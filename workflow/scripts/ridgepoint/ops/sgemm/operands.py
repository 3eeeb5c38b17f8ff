"""One product on the device, and a kernel's calls on it."""

import ctypes
import math
import secrets
from functools import cached_property

import cupy

from ridgepoint.build.probes import Probes
from ridgepoint.ops.call import Call, Declined, Judgement, Wrong
from ridgepoint.ops.sgemm.accuracy import LIMITS
from ridgepoint.ops.sgemm.candidates import Candidate
from ridgepoint.ops.sgemm.case import FLOAT_BYTES, Case
from ridgepoint.ops.sgemm.guards import Guarded
from ridgepoint.ops.sgemm.launches import bind
from ridgepoint.ops.sgemm.screen import SMALLEST_SIDE, Screen
from ridgepoint.ops.sgemm.values import HardValues, Values, guarded

SEED_BITS = 24  # all that the fill probe uses
# Over this many outputs and terms, a kernel's error in the norm is the same on any uniform inputs. If it grows, the
# kernel has taken more care over the call that it thought was checked.
STEADY_OUTPUTS, STEADY_TERMS = 1024, 64
ERROR_GROWTH, LEAST_ERROR = 2, 2.0**-23

_first_errors: dict[tuple[str, Case], float] = {}


class Product:
    def __init__(self, case: Case, library: ctypes.CDLL) -> None:
        self.case, self.library, self._probes = case, library, Probes(library)
        self.first = HardValues(case) if case.inputs else Values(case)
        self.first.fill(self._probes, seed=1)
        self.arrays = {name: guarded(case, name) for name in ("C", *self.first.inputs)}
        self.result = cupy.zeros(case.stored("C"), cupy.float32)
        self._draws = 0
        # CuPy compiles the checks on their first use, which must not count towards a kernel's timeout.
        self.first.reference.check(self.first.reference.exact, math.inf)
        self.arrays["C"].check_guards()

    def bind(self, candidate: Candidate) -> Call:
        return ProductCall(self, candidate)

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

    @cached_property
    def screen(self) -> Screen | None:
        case = self.case
        plain = case == Case(case.m, case.n, case.k, layout=case.layout, batch=case.batch)
        return Screen(cupy, case.n) if plain and min(case.m, case.n, case.k) >= SMALLEST_SIDE else None

    @cached_property
    def _fresh(self) -> Values:
        return Values(self.case)


class ProductCall(Call):
    def __init__(self, product: Product, candidate: Candidate) -> None:
        self._product, self._values, self._c = product, product.first, product.arrays["C"]
        stacks = {name: array.stack for name, array in product.arrays.items()}
        self._bound = bind(product.library, candidate, product.case, stacks)
        floats = max(1, math.ceil(self._bound.workspace_bytes / FLOAT_BYTES))
        self._workspace = Guarded(cupy, "the workspace", (1, 1, floats))
        self.arithmetic, self._key = self._bound.arithmetic, (candidate.name, product.case)

    def draw(self) -> None:
        self._values = self._product.drawn()

    def load(self) -> None:
        self._c.poison()
        self._workspace.poison()
        for name, values in self._values.inputs.items():
            self._product.arrays[name].take(values)

    def launch(self) -> None:
        try:
            self._bound.run(self._workspace.stack)
        except Declined as declined:
            if self._product.case.inputs:
                self._values = self._product.fresh()
                self.load()
                self._bound.run(self._workspace.stack)
                raise Wrong(f"declines these inputs ({declined}), but takes uniform ones of the same shape") from None
            raise

    def capture(self) -> None:
        self._product.result[...] = self._c.stack

    def judge(self) -> Judgement:
        product, values, accuracy = self._product, self._values, self.arithmetic.accuracy
        self._c.check_guards()
        self._workspace.check_guards()
        for name in values.inputs.keys() - {"C"}:
            product.arrays[name].check_equals(values.inputs[name])
        result = product.result if product.case.batch > 1 else product.result[0]
        if values is product.first:
            judgement = values.judge(result, accuracy)
            _first_errors[self._key] = judgement.error
            return judgement
        a, b, screen = values.operand("A"), values.operand("B"), product.screen
        error = screen.error(a, b, result, LIMITS[accuracy]) if screen else None
        judgement = values.judge(result, accuracy) if error is None else Judgement(error)
        first = max(_first_errors[self._key], LEAST_ERROR)
        steady = result.size >= STEADY_OUTPUTS and product.case.k >= STEADY_TERMS
        if steady and judgement.error > ERROR_GROWTH * first:
            raise Wrong(f"its error grew from {_first_errors[self._key]:.2g} to {judgement.error:.2g}")
        return judgement
