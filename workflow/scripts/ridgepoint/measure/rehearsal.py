"""With an empty cache, CuPy takes seconds to compile the checks. It can do that while nvcc builds the binary."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ridgepoint.build.binary import build_probes
from ridgepoint.gpu.card import pin, require_card
from ridgepoint.gpu.lock import gpu_lock
from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.fixed_cases import FEATURE_CASES, SMALL_CASES
from ridgepoint.ops.sgemm.operator import Sgemm
from ridgepoint.ops.sgemm.screen import SMALLEST_SIDE

# CuPy compiles a kernel for each number of dimensions and kind of stride, whatever the sizes.
CASES = (
    *SMALL_CASES,
    *FEATURE_CASES,
    *(Case.square(64, inputs=family) for family in ("spread", "inf_nan")),
    *(Case.square(SMALLEST_SIDE, **rest) for rest in ({}, {"layout": "TT"}, {"batch": 2})),
)


@contextmanager
def rehearsing() -> Iterator[None]:
    """For as long as the block takes, and no longer."""
    process = multiprocessing.get_context("spawn").Process(target=_rehearse)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _rehearse() -> None:
    # Whatever goes wrong here, verification meets it again and reports it.
    with suppress(Exception, KeyboardInterrupt), gpu_lock((card := require_card()).uuid, wait=False):
        pin(card)
        from ridgepoint.measure.device.worker import Worker

        worker = Worker(build_probes(card.arch))
        for case in CASES:
            worker.prepare(Sgemm({}, [], {}), case)
