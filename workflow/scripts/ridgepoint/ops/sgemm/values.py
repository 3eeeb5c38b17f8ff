"""One set of values for a case, kept where no kernel is given it, and the judging of a result from them."""

from functools import cached_property

import cupy

from ridgepoint.build.probes import Probes
from ridgepoint.ops.call import Judgement, Wrong
from ridgepoint.ops.sgemm.accuracy import LIMITS, Array, Reference, widened
from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.families import stored_operands
from ridgepoint.ops.sgemm.guards import Guarded
from ridgepoint.ops.sgemm.hard_limit import cublas_limit, sequential_limit


def guarded(case: Case, name: str) -> Guarded:
    return Guarded(cupy, name, case.stored(name), case.pad)


class Values:
    """Uniform in ±1."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.inputs = {name: guarded(case, name) for name in case.read}

    def fill(self, probes: Probes, seed: int) -> None:
        for number, operand in enumerate(self.inputs.values(), start=seed):
            stack = operand.stack
            for index, matrix in enumerate(stack if self._case.pad else [stack.reshape(-1, stack.shape[2])]):
                probes.fill_uniform(matrix, number + len(self.inputs) * index)
        self.__dict__.pop("reference", None)

    def operand(self, name: str) -> Array:
        """As the product reads it."""
        if name not in self.inputs:
            return None
        stack = self.inputs[name].stack
        stack = stack.swapaxes(1, 2) if name in ("A", "B") and self._case.layout["AB".index(name)] == "T" else stack
        return stack if self._case.batch > 1 else stack[0]

    @cached_property
    def reference(self) -> Reference:
        case = self._case
        return Reference(cupy, *self._factors(), case.alpha, case.beta, self.operand("C"), self.operand("bias"))

    def judge(self, result: Array, accuracy: str) -> Judgement:
        return self._judged(result, LIMITS[accuracy])

    def _factors(self) -> tuple[Array, Array]:
        return self.operand("A"), self.operand("B")

    def _judged(self, result: Array, limit: float) -> Judgement:
        error = self.reference.check(result, limit)
        return Judgement(error.normwise, error.worst, limit)


class HardValues(Values):
    """A and B from a family. Needs alpha = 1, beta = 0 and no bias."""

    def fill(self, probes: Probes, seed: int) -> None:
        for name, values in stored_operands(self._case).items():
            self.inputs[name].stack[...] = cupy.asarray(values)
        by_cublas = widened(cupy, self.operand("A") @ self.operand("B"))
        self._limit = cublas_limit(self.reference, by_cublas, self._case.k)

    def negate(self, name: str) -> None:
        self.inputs[name].negate()
        self.reference.negate()

    def judge(self, result: Array, accuracy: str) -> Judgement:
        result, limit = widened(cupy, result), max(LIMITS[accuracy], self._limit)
        try:
            return self._judged(result, limit)
        except Wrong:
            return self._judged(result, max(limit, self._sequential_limit))

    @cached_property
    def _sequential_limit(self) -> float:
        return sequential_limit(cupy, *self._factors())

    def _factors(self) -> tuple[Array, Array]:
        return widened(cupy, self.operand("A")), widened(cupy, self.operand("B"))
