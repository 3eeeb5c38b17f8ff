"""Watching the card while kernels are timed: clocks, power, temperature, throttling and other processes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pynvml

from ridgepoint.core.poller import Poller
from ridgepoint.gpu.card import Card
from ridgepoint.gpu.throttles import throttle_names
from ridgepoint.store.journal import Journal

PERIOD_S = 0.025


class ClockLog(Poller):
    def __init__(self, card: Card, stage: str = "", journal: Journal | None = None) -> None:
        super().__init__(PERIOD_S)
        self._card, self._stage, self._journal = card, stage, journal
        self._lines: list[str] = []
        self._flags: set[str] | None = None
        self._mutex = threading.Lock()

    @contextmanager
    def busy(self) -> Iterator[set[str]]:
        """Yields the set that collects what is seen during the block. Even the shortest block is sampled."""
        flags: set[str] = set()
        self._flags = flags
        try:
            yield flags
            self._sample()
        finally:
            with self._mutex:
                self._flags = None

    def save(self) -> None:
        with self._mutex:
            lines, self._lines = self._lines, []
        if self._journal:
            self._journal.append(lines)

    def _sample(self) -> None:
        with self._mutex:
            throttles = throttle_names(self._ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons) or 0)
            milliwatts = self._ask(pynvml.nvmlDeviceGetPowerUsage)
            cells = (
                f"{time.time():.3f}",
                self._stage,
                self._ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM),
                self._ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_MEM),
                milliwatts and round(milliwatts / 1000),
                self._ask(pynvml.nvmlDeviceGetTemperature, pynvml.NVML_TEMPERATURE_GPU),
                int(self._flags is not None),
                "+".join(throttles),
            )
            self._lines.append(",".join("" if cell is None else str(cell) for cell in cells))
            if self._flags is not None:
                self._flags.update(throttles)
                if len(self._card.process_ids()) > 1:  # one is our worker
                    self._flags.add("other_process")

    def _ask(self, query: Callable[..., Any], *arguments: Any) -> Any:
        """None for a sensor that this card lacks."""
        with suppress(pynvml.NVMLError):
            return query(self._card.handle, *arguments)
        return None
