"""Timing one launch with events, from a cold L2, with the host's launch cost left out."""

import ctypes
import time
from collections.abc import Callable
from pathlib import Path

import cupy

from ridgepoint.measure.device.probes import Probes

HOLD_TIMEOUT_S = 0.5
# L2 is not strictly least-recently-used, so one L2's worth would leave some of it.
FLUSH_L2_MULTIPLE = 4
# With a rest only as long as the launch, an H200 still meets its cap at 8192³, which costs 1%.
REST_MULTIPLE = 2
LONGEST_REST_MS = 100

Step = Callable[[], object]


def _nothing() -> None:
    pass


class Stopwatch:
    """Loads the binary, and makes a stream of its own current for the rest of the process."""

    def __init__(self, binary: Path) -> None:
        self.library = ctypes.CDLL(str(binary))
        # Non-blocking, so that work put on the default stream is not ordered into the timed span by accident.
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._stream.use()
        self.probes = Probes(self.library)
        self.attributes = cupy.cuda.Device().attributes
        self._evictor = cupy.empty((FLUSH_L2_MULTIPLE, self.attributes["L2CacheSize"] // 4), cupy.float32)
        self.probes.fill_uniform(self._evictor, seed=0)
        self._pinned = cupy.cuda.alloc_pinned_memory(8)
        self._flags = (ctypes.c_int * 2).from_address(self._pinned.ptr)
        self._start, self._stop = cupy.cuda.Event(), cupy.cuda.Event()
        self.timed_out = False

    def warm_up(self, launch: Step, before: Step = _nothing) -> float:
        """The same steps without the hold, since loading a kernel for the first time waits for the device."""
        self._queue(launch, before, _nothing)
        return self._finish()

    def time(self, launch: Step, before: Step = _nothing, after: Step = _nothing) -> float:
        """Milliseconds that `launch` takes on the stream. Nothing runs until all three steps are queued."""
        self._flags[0] = self._flags[1] = 0
        self.probes.hold(self._pinned.ptr, HOLD_TIMEOUT_S)
        try:
            self._queue(launch, before, after)
        finally:
            self._flags[0] = 1
        elapsed = self._finish()
        self.timed_out = bool(self._flags[1])
        return elapsed

    def samples(self, launch: Step, count: int) -> list[float]:
        self.warm_up(launch)
        return [self.time(launch) for _ in range(count)]

    def _queue(self, launch: Step, before: Step, after: Step) -> None:
        before()
        # By reading: a flush by writing would charge the write-back of its dirty lines to the launch.
        self.probes.read(self._evictor)
        self._start.record(self._stream)
        launch()
        self._stop.record(self._stream)
        after()

    def _finish(self) -> float:
        cupy.cuda.Device().synchronize()
        elapsed = cupy.cuda.get_elapsed_time(self._start, self._stop)
        # Launches in a tight loop reach the power cap, whose lower clock then slows the next kernel too.
        time.sleep(min(REST_MULTIPLE * elapsed, LONGEST_REST_MS) / 1000)
        return elapsed
