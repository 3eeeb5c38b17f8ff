"""k9's speed on each family of inputs, against its speed on uniform ones. Needs a Hopper GPU."""

import statistics

import cupy
import numpy as np

import ridgepoint
from ridgepoint.measure.inputs import FAMILIES

SIZE, ROUNDS = 4096, 9


def milliseconds(a: cupy.ndarray, b: cupy.ndarray, c: cupy.ndarray) -> float:
    """Times the second of two calls. The first keeps the GPU busy while the host queues it."""
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    ridgepoint.sgemm(a, b, c, kernel="k9")
    start.record()
    ridgepoint.sgemm(a, b, c, kernel="k9")
    stop.record()
    stop.synchronize()
    return cupy.cuda.get_elapsed_time(start, stop)


rng = np.random.default_rng(0)
out = cupy.empty((SIZE, SIZE), cupy.float32)
uniform = [cupy.asarray(x) for x in FAMILIES["uniform"](rng, SIZE, SIZE, SIZE)]
print(f"{cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)['name'].decode()}, {SIZE}³")
for name, family in FAMILIES.items():
    operands = [cupy.asarray(x) for x in family(rng, SIZE, SIZE, SIZE)]
    # In turns, so that both see the same clock.
    speeds = [milliseconds(*uniform, out) / milliseconds(*operands, out) for _ in range(ROUNDS)]
    print(f"{name:16} {statistics.median(speeds):4.0%} of the speed on uniform inputs")
