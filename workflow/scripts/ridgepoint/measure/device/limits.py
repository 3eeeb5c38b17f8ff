"""What the card itself can do: its roofs, and its copy engines."""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import cupy

from ridgepoint.build.probes import TENSOR_TYPES, address
from ridgepoint.measure.device.stopwatch import Stopwatch

SAMPLES = 9
DRAM_READ_BYTES = 2 << 30
COPY_SIZES = [1 << power for power in range(10, 31)]


class Limits:
    """Use it with the stopwatch's stream current."""

    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch, self._probes = stopwatch, stopwatch.probes

    def ceilings(self, reads: dict[str, int]) -> dict[str, float | dict[str, float] | None]:
        """`reads` are named counts of floats, whose plain read from a cold L2 is timed too."""
        probes, attributes = self._probes, self._stopwatch.attributes
        blocks = attributes["MultiProcessorCount"] * 8
        # One buffer for all, so that no allocation falls between two reads.
        data = self._random(max([DRAM_READ_BYTES // 4, *reads.values()]))
        # A quarter, because a line may be held by each of L2's two partitions.
        in_l2 = data[: attributes["L2CacheSize"] // 4 // data.itemsize]
        return {
            "ffma_gflops": self._best_rate(probes.ffma_roof, blocks, 500),
            **{
                f"tensor_{dtype}_gflops": self._best_rate(probes.tensor_roof, dtype, 1000) or None
                for dtype in TENSOR_TYPES
            },
            "dram_gbps": self._best_rate(probes.read, data),
            "l2_gbps": self._best_rate(probes.read, in_l2, 500),
            "l1_gbps": self._best_rate(probes.l1_roof, in_l2, blocks, 1000),
            "launch_ms": min(self._stopwatch.samples(probes.nothing, SAMPLES)),
            "read_b_ms": {name: self._median(probes.read, data[:count]) for name, count in reads.items()},
        }

    def copies(self) -> list[tuple[str, int, float]]:
        """Direction, bytes and microseconds. The host's side is pinned."""
        runtime, stream, largest = cupy.cuda.runtime, cupy.cuda.get_current_stream().ptr, COPY_SIZES[-1]
        source, target = (self._random(largest // 4) for _ in range(2))
        host = cupy.cuda.alloc_pinned_memory(largest)
        routes = {"d2d": (address(source), runtime.memcpyDeviceToDevice), "h2d": (host.ptr, runtime.memcpyHostToDevice)}
        return [
            (direction, size, 1000 * self._median(runtime.memcpyAsync, address(target), start, size, kind, stream))
            for direction, (start, kind) in routes.items()
            for size in COPY_SIZES
        ]

    def _random(self, count: int) -> Any:
        row = cupy.empty((1, count), cupy.float32)
        self._probes.fill_uniform(row, seed=4)
        return row[0]

    def _median(self, launch: Callable[..., object], *arguments: Any) -> float:
        return statistics.median(self._stopwatch.samples(functools.partial(launch, *arguments), SAMPLES))

    def _best_rate(self, probe: Callable[..., float], *arguments: Any) -> float:
        """Billions of the probe's units a second. A roof is the best that was seen, not the typical."""
        launch = functools.partial(probe, *arguments)
        return launch() / min(self._stopwatch.samples(launch, SAMPLES)) / 1e6
