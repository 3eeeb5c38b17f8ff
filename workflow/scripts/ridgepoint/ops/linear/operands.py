"""One product on the device, and a candidate's calls on it. As in a model, the weights stay and A is always new."""

import ctypes
import math
import secrets

import cupy
import numpy as np

from ridgepoint.build.probes import Probes
from ridgepoint.ops.call import Call, Judgement, Wrong
from ridgepoint.ops.linear import accuracy
from ridgepoint.ops.linear.case import Case
from ridgepoint.ops.linear.formats import encode
from ridgepoint.ops.linear.launches import bind
from ridgepoint.ops.linear.operator import Candidate
from ridgepoint.ops.sgemm.guards import Guarded
from ridgepoint.ops.sgemm.product import SEED_BITS

WORD_BYTES = 4
FILL_ELEMENTS = 1 << 25
JUDGED_COLUMNS = 256  # of a timed call. The first call's are all judged


class Matrix:
    """An operand's bits, inside guard bands."""

    def __init__(self, case: Case, name: str) -> None:
        self._form, shape = case.format_of(name), case.in_fp32.stored(name)
        self.guarded = _words(name, case.bytes_of(name))
        self._elements = self.guarded.stack[0, 0].view(self._form.bits)[: math.prod(shape)]
        self.bits = self._elements.reshape(shape)

    def fill(self, probes: Probes, seed: int) -> None:
        for number, start in enumerate(range(0, self._elements.size, FILL_ELEMENTS), start=seed):
            part = self._elements[start : start + FILL_ELEMENTS]
            values = cupy.empty((1, part.size), cupy.float32)
            probes.fill_uniform(values, number)
            part[...] = encode(cupy, self._form, values[0])


class Matrices:
    def __init__(self, case: Case, library: ctypes.CDLL) -> None:
        self.case, self.library, self.probes = case, library, Probes(library)
        self.given = {name: Matrix(case, name) for name in "ABC"}
        self.private = {name: Matrix(case, name) for name in "ABC"}
        self.private["B"].fill(self.probes, seed=1 << SEED_BITS - 1)
        self.given["B"].guarded.take(self.private["B"].guarded)

    def bind(self, candidate: Candidate) -> Call:
        return LinearCall(self, candidate)


class LinearCall(Call):
    def __init__(self, matrices: Matrices, candidate: Candidate) -> None:
        self._case, self._probes = matrices.case, matrices.probes
        self._given, self._private = matrices.given, matrices.private
        bits = {name: matrix.bits for name, matrix in self._given.items()}
        self._bound = bind(matrices.library, candidate, self._case, bits)
        self._workspace = _words("the workspace", self._bound.workspace_bytes)
        self.arithmetic, self._is_first = self._bound.arithmetic, True
        self._private["A"].fill(self._probes, seed=1)

    def draw(self) -> None:
        self._private["A"].fill(self._probes, secrets.randbits(SEED_BITS))
        self._is_first = False

    def load(self) -> None:
        self._given["C"].guarded.poison()
        self._workspace.poison()
        self._given["A"].guarded.take(self._private["A"].guarded)

    def launch(self) -> None:
        self._bound.run(self._workspace.stack)

    def capture(self) -> None:
        self._private["C"].guarded.take(self._given["C"].guarded)

    def judge(self) -> Judgement:
        self._given["C"].guarded.check_guards()
        self._workspace.check_guards()
        for name in "AB":
            self._given[name].guarded.check_equals(self._private[name].guarded)
        a, b, result = (self._private[name].bits for name in "ABC")
        if self._is_first:
            return accuracy.judge(cupy, self._case, a, b, result, accuracy.column_blocks(self._case))
        start = secrets.randbelow(math.ceil(self._case.n / JUDGED_COLUMNS)) * JUDGED_COLUMNS
        judgement = accuracy.judge(cupy, self._case, a, b, result, [slice(start, start + JUDGED_COLUMNS)])
        if int(result.max()) == np.iinfo(result.dtype).max:  # the poison
            raise Wrong("part of C is NaN or was never written")
        return judgement


def _words(name: str, size: int) -> Guarded:
    return Guarded(cupy, name, (1, 1, max(1, math.ceil(size / WORD_BYTES))))
