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
        self._case, self._probes, self._filled = case, Probes(library), False

    def launch(self) -> None:
        if not self._filled:  # a sanitizer makes filling slow, and asks most cases only for their path
            for seed, name in enumerate(self._case.read):
                self._probes.fill_uniform(self._arrays[name].reshape(-1, self._arrays[name].shape[2]), seed)
            for name, values in stored_operands(self._case).items():
                self._arrays[name].set(values)
            self._filled = True
        self._bound.run(self._workspace)
