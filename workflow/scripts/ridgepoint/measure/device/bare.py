"""Launches with no harness around them, for a profiler or a sanitizer to watch.

`python -m ridgepoint.measure.device.bare JOB` runs the pickled call that measure/watched.py wrote.
"""

import ctypes
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import cupy

from ridgepoint.build.launcher import Declined
from ridgepoint.core.files import write_json
from ridgepoint.measure.cases import Case
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.device.calls import bind
from ridgepoint.measure.device.probes import Probes


class BareLaunch:
    def __init__(self, binary: Path, contender: Contender, case: Case) -> None:
        library = ctypes.CDLL(str(binary))
        shapes = ((case.m, case.k), (case.k, case.n), (case.m, case.n))
        self._operands = a, b, c = tuple(cupy.empty(shape, cupy.float32) for shape in shapes)
        self._call = bind(library, contender, case, (a, b, c))
        self.path = self._call.plan.path
        self._workspace = cupy.empty(max(1, self._call.plan.workspace_bytes), cupy.uint8)
        probes = Probes(library)
        for seed, operand in enumerate(self._operands):
            probes.fill_uniform(operand, seed)

    def __call__(self) -> None:
        self._call(self._workspace)
        cupy.cuda.Device().synchronize()


def smoke() -> None:
    """The least that proves CuPy, the driver and the card work together."""
    cupy.ones(1).get()


def profile(binary: Path, contender: Contender, cases: list[Case]) -> dict[str, object]:
    """One call between the profiler's start and stop, on the first case that the kernel takes."""
    reason = ""
    for case in cases:
        try:
            launch = BareLaunch(binary, contender, case)
            launch()
        except Declined as declined:
            reason = reason or str(declined)
            continue
        cupy.cuda.runtime.profilerStart()
        launch()
        cupy.cuda.runtime.profilerStop()
        return {"shape": [case.m, case.n, case.k]}
    return {"declined": reason}


def sanitize(binary: Path, contenders: list[Contender], always: list[Case], for_new_paths: list[Case]) -> None:
    """A sanitizer is slow, so a larger case runs only if it takes the kernel down a path not yet seen."""
    cupy.cuda.set_allocator(None)  # a pool's slack would hide an access just past the end
    for contender in contenders:
        seen = {b""}
        for case in always + for_new_paths:
            with suppress(Declined):
                launch = BareLaunch(binary, contender, case)
                if case in always or launch.path not in seen:
                    launch()
                    seen.add(launch.path)


if __name__ == "__main__":
    job = Path(sys.argv[1])
    function, arguments = pickle.loads(job.read_bytes())
    write_json(job.with_suffix(".json"), {"value": globals()[function](*arguments)})
