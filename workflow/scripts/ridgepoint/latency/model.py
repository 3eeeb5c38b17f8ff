"""A transfer that pays a fixed latency, then runs at a peak rate; and the units of sizes and rates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

BYTES_PER_US_IN_A_GBPS = 1000
UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
KIB = 1024


def format_bytes(size: float) -> str:
    power = sum(size >= KIB**step for step in range(1, len(UNITS)))
    return f"{float(f'{size / KIB**power:.3g}'):g} {UNITS[power]}"


def gbps(size_bytes: ArrayLike, time_us: ArrayLike) -> Floats:
    return np.asarray(size_bytes, dtype=float) / np.asarray(time_us, dtype=float) / BYTES_PER_US_IN_A_GBPS


@dataclass(frozen=True)
class LatencyModel:
    latency_us: float
    peak_gbps: float

    def time_us(self, size_bytes: ArrayLike) -> Floats:
        return self.latency_us + np.asarray(size_bytes, dtype=float) / (self.peak_gbps * BYTES_PER_US_IN_A_GBPS)

    def gbps(self, size_bytes: ArrayLike) -> Floats:
        return gbps(size_bytes, self.time_us(size_bytes))

    @property
    def half_peak_bytes(self) -> float:
        """The size that takes as long to move as to start, and so reaches half of the peak."""
        return self.latency_us * self.peak_gbps * BYTES_PER_US_IN_A_GBPS
