"""A card's power over a stretch of time, from NVML's energy counter, with its clock and temperature."""

import itertools
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ridgepoint.core.poller import Poller
from ridgepoint.gpu.card import Card, ask

PERIOD_S = 0.01
FEWEST_STEPS = 5


@dataclass(frozen=True)
class Reading:
    time_s: float  # by time.monotonic
    millijoules: int | None
    sm_mhz: int | None
    temperature_c: int | None
    flags: list[str]


@dataclass(frozen=True)
class Draw:
    watts: float | None
    note: str  # why there is no such figure
    sm_mhz: float | None
    temperature_c: float | None
    flags: frozenset[str]


class Meter(Poller):
    def __init__(self, card: Card) -> None:
        super().__init__(PERIOD_S)
        self._card = card
        self._readings: list[Reading] = []

    def between(self, start_s: float, end_s: float) -> Draw:
        readings = [reading for reading in self._readings if start_s <= reading.time_s <= end_s]
        watts, note = power(readings)
        if self._card.instance is not self._card.handle:
            watts, note = None, "the energy counter is the whole chip's, and this is one MIG device of it"
        flags = frozenset(flag for reading in readings for flag in reading.flags)
        sm_mhz, temperature_c = (_mean([getattr(r, name) for r in readings]) for name in ("sm_mhz", "temperature_c"))
        return Draw(watts, note, sm_mhz, temperature_c, flags)

    def _sample(self) -> None:
        card = self._card
        millijoules, now = ask("nvmlDeviceGetTotalEnergyConsumption", card.handle), time.monotonic()
        flags = card.throttles() + card.crowding()
        self._readings.append(Reading(now, millijoules, card.sm_mhz(), card.temperature_c(), flags))


def power(readings: Sequence[Reading]) -> tuple[float | None, str]:
    """The counter moves only every 100 ms or so. Watts are the slope of a line through the moments when it did."""
    counted = [(reading.time_s, reading.millijoules) for reading in readings if reading.millijoules is not None]
    if readings and not counted:
        return None, "this card or its driver has no energy counter"
    steps = [
        ((before_s + after_s) / 2, after / 1000)
        for (before_s, before), (after_s, after) in itertools.pairwise(counted)
        if after != before
    ]
    if len(steps) < FEWEST_STEPS:
        return None, f"the energy counter moved {len(steps)} times, too few for a figure; raise `sustained.seconds`"
    return statistics.linear_regression(*zip(*steps, strict=True)).slope, ""


def _mean(values: Sequence[int | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
