"""A product with no guard bands, whose slack would hide a stray access from a sanitizer, and no reference."""

import ctypes

import cupy

from ridgepoint.build.probes import Probes
from ridgepoint.ops.call import Launch
from ridgepoint.ops.sgemm.candidates import Candidate
from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.families import stored_operands
from ridgepoint.ops.sgemm.launches import bind


class BareLaunch(Launch):
    def __init__(self, case: Case, candidate: Candidate, library: ctypes.CDLL) -> None:
        self._arrays = {name: cupy.empty(case.stored(name), cupy.float32) for name in ("A", "B", "C", "bias")}
        self._bound = bind(library, candidate, case, self._arrays)
        self._workspace = cupy.empty(max(1, self._bound.workspace_bytes), cupy.uint8)
        self.arithmetic = self._bound.arithmetic
        probes = Probes(library)
        for seed, stack in enumerate(self._arrays.values()):
            probes.fill_uniform(stack.reshape(-1, stack.shape[2]), seed)
        for name, values in stored_operands(case).items():
            self._arrays[name].set(values)

    def launch(self) -> None:
        self._bound.run(self._workspace)
