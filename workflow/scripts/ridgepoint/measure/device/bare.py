"""Launches with no harness around them, for a profiler or a sanitizer to watch.

`python -m ridgepoint.measure.device.bare JOB` runs the pickled call that measure/watched.py wrote.
"""

import ctypes
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cupy

from ridgepoint.core.files import write_json
from ridgepoint.measure.profile.ncu import range_name
from ridgepoint.ops.call import Declined, Launch
from ridgepoint.ops.operator import Candidate, Case, Operator


def smoke() -> None:
    """The least that proves CuPy, the driver and the card work together."""
    cupy.ones(1).get()


def launch_once(operator: Operator, binary: Path, candidate: Candidate, case: Case) -> Launch:
    return _launched(_bound(operator, ctypes.CDLL(str(binary)), candidate, case))


def profile(operator: Operator, binary: Path, wanted: Sequence[tuple[Candidate, Sequence[Case]]]) -> list[Any]:
    """Profile one call of each candidate, on the first case that it takes: its index, or else why it takes none.

    The call lies in an NVTX range, whose name ncu puts beside each of its launches.
    """
    library = ctypes.CDLL(str(binary))
    return [_profiled(operator, library, candidate, cases, number) for number, (candidate, cases) in enumerate(wanted)]


def _profiled(
    operator: Operator, library: ctypes.CDLL, candidate: Candidate, cases: Sequence[Case], number: int
) -> int | str:
    reason = ""
    for index, case in enumerate(cases):
        cupy.get_default_memory_pool().free_all_blocks()  # ncu saves and restores all that is allocated
        try:
            launch = _launched(_bound(operator, library, candidate, case))
        except Declined as declined:
            reason = reason or str(declined)
            continue
        cupy.cuda.runtime.profilerStart()
        marked = cupy.cuda.nvtx.RangeStart(range_name(number), 0)  # unlike a pushed range, it covers every thread
        _launched(launch)
        cupy.cuda.nvtx.RangeEnd(marked)
        cupy.cuda.runtime.profilerStop()
        return index
    return reason


def sanitize(
    operator: Operator,
    binary: Path,
    candidates: Sequence[Candidate],
    always: Sequence[Case],
    for_new_paths: Sequence[Case],
    claims: Path,
) -> None:
    """Processes that are given the same folder of claims share the candidates: each goes to the first that is free."""
    cupy.cuda.set_allocator(None)  # a pool's slack would hide an access just past the end
    library = ctypes.CDLL(str(binary))
    for number, candidate in enumerate(reversed(candidates)):  # the last have the most paths
        try:
            (claims / str(number)).mkdir()
        except FileExistsError:
            continue
        seen = {""}
        for case in [*always, *for_new_paths]:
            with suppress(Declined):
                launch = _bound(operator, library, candidate, case)
                if case in always or launch.arithmetic.path not in seen:
                    seen.add(_launched(launch).arithmetic.path)


def _bound(operator: Operator, library: ctypes.CDLL, candidate: Candidate, case: Case) -> Launch:
    operator.load(candidate)
    return operator.bare(case, candidate, library)


def _launched(launch: Launch) -> Launch:
    launch.launch()
    cupy.cuda.Device().synchronize()
    return launch


if __name__ == "__main__":
    job = Path(sys.argv[1])
    function, arguments = pickle.loads(job.read_bytes())
    write_json(job.with_suffix(".json"), {"value": globals()[function](*arguments)})
