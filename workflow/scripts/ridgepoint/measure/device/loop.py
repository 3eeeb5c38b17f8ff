"""Launches back to back, as a program makes them, which take a card to its power cap."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from statistics import fmean

import cupy

from ridgepoint.measure.outcome import Loop

BATCH_MS = 20
FIRST_LAUNCHES = 3
# As shares of the measured time. The speed has settled when two windows in a row agree.
WINDOW, SHORTEST_SETTLING, LONGEST_SETTLING = 0.1, 0.4, 1.0
AGREEMENT = 0.01


def run_loop(launch: Callable[[], None], seconds: float) -> Loop:
    size = math.ceil(min(BATCH_MS, 1000 * WINDOW * seconds) / next(_batches(launch, FIRST_LAUNCHES)))
    batches = _batches(launch, size)
    began, windows, settled = time.monotonic(), [fmean(_during(batches, WINDOW * seconds))], False
    while not settled and time.monotonic() - began < LONGEST_SETTLING * seconds:
        windows.append(fmean(_during(batches, WINDOW * seconds)))
        agrees = math.isclose(windows[-1], windows[-2], rel_tol=AGREEMENT)
        settled = agrees and time.monotonic() - began >= SHORTEST_SETTLING * seconds
    start_s, measured = time.monotonic(), _during(batches, seconds)
    return Loop(start_s, time.monotonic(), size * len(measured), fmean(measured), settled)


def _batches(launch: Callable[[], None], size: int) -> Iterator[float]:
    """Each one's ms for a launch, as it ends. The next is queued by then, so the card never waits for the host."""
    stream = cupy.cuda.get_current_stream()
    ends: deque[cupy.cuda.Event] = deque(maxlen=3)
    for number in itertools.count():
        for _ in range(size if number else 1):
            launch()
        ends.append(cupy.cuda.Event())
        ends[-1].record(stream)
        if len(ends) == ends.maxlen:
            ends[1].synchronize()
            yield cupy.cuda.get_elapsed_time(ends[0], ends[1]) / size


def _during(batches: Iterator[float], seconds: float) -> list[float]:
    end_s, times = time.monotonic() + seconds, [next(batches)]
    while time.monotonic() < end_s:
        times.append(next(batches))
    return times
