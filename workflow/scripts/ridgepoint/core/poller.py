"""Taking samples in the background."""

import threading
from abc import ABC, abstractmethod
from typing import Self


class Poller(ABC):
    """Inside its `with` block, a thread calls `_sample` once in each period."""

    def __init__(self, period_s: float) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(period_s,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def _watch(self, period_s: float) -> None:
        while not self._stopped.wait(period_s):
            self._sample()

    @abstractmethod
    def _sample(self) -> None: ...
