"""What the L2 flush, the hold and the second clock do on a real card."""

import statistics
import time

import numpy as np
import pytest

from ridgepoint.build.units import build_probes
from ridgepoint.gpu.card import require_card

pytestmark = pytest.mark.gpu

# One thread follows a chain through 512 lines twice, and counts the cycles of each pass.
CHASE = r"""
extern "C" __global__ void chase(const int* next, long long* cycles) {
  for (int pass = 0, at = 0; pass < 2; ++pass) {
    const long long start = clock64();
    for (int step = 0; step < 512; ++step) at = __ldcg(next + at);
    cycles[pass] = clock64() - start + at;
  }
}
"""


@pytest.fixture
def stopwatch(cupy):
    from ridgepoint.measure.device.stopwatch import Stopwatch

    stopwatch = Stopwatch(build_probes(require_card().arch))
    with stopwatch.current():
        yield stopwatch


def test_what_was_just_read_is_no_longer_in_l2(stopwatch, cupy):
    chain = cupy.asarray((np.arange(1 << 19, dtype=np.int32) + 1024) % (1 << 19))
    cycles, kernel = cupy.zeros(2, cupy.int64), cupy.RawKernel(CHASE, "chase")

    def chase():
        kernel((1,), (1,), (chain, cycles))

    stopwatch.warm_up(chase)
    ratios = []
    for _ in range(9):
        stopwatch.time(chase, before=chase)
        ratios.append(np.divide(*cycles.get()))
    assert statistics.median(ratios) > 1.4


def test_the_host_s_time_is_left_out_and_the_clocks_agree(stopwatch):
    def dawdle():
        time.sleep(0.05)
        stopwatch.probes.nothing()

    stopwatch.warm_up(dawdle)
    spans = [stopwatch.time(dawdle) for _ in range(5)]
    assert min(span.ms for span in spans) < 5
    assert any(stopwatch.confirms(span) and span.stamped_ms > span.ms - 0.002 for span in spans)


def test_a_launch_that_waits_for_the_device_is_released(stopwatch, cupy):
    assert stopwatch.time(cupy.cuda.Device().synchronize).timed_out
