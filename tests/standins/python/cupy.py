"""Stand-in for CuPy: NumPy, with host addresses for device pointers."""

import time
from types import SimpleNamespace

import numpy as np
from numpy import abs, float32, float64, int32, int64, isfinite, square, uint8, uint32, uint64  # noqa: F401


class ndarray(np.ndarray):
    device = SimpleNamespace(id=0)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def astype(self, dtype):
        """CuPy's kernels flush subnormal floats to zero."""
        flushed = self * (abs(self) >= np.finfo(float32).tiny) if self.dtype == float32 else self
        return np.ndarray.astype(flushed, dtype)

    def get(self):
        return np.asarray(self)

    def set(self, values):
        self[...] = values


def _on_device(function):
    return lambda *arguments: function(*arguments).view(ndarray)


empty, full, ones, zeros, asarray, where = map(_on_device, (np.empty, np.full, np.ones, np.zeros, np.asarray, np.where))
np.seterr(all="ignore")  # a GPU does not warn of Inf and NaN


class Stream:
    ptr = 0

    def __init__(self, non_blocking=False):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def wait_event(self, event):
        pass


Stream.null = Stream()


class Device:
    compute_capability = "90"

    def __init__(self, number=0):
        self.attributes = {"L2CacheSize": 1 << 16, "MultiProcessorCount": 4}

    def __enter__(self):
        pass

    def __exit__(self, *_):
        pass

    def synchronize(self):
        pass


class Event:
    skipped_s = 0.0  # made-up time that passes without being waited for

    def record(self, stream):
        self.time = time.perf_counter() + Event.skipped_s

    def synchronize(self):
        pass


def _copy(target, source, size, kind, stream):
    Event.skipped_s += 1e-3 + size / 1e10


def _pinned(size):
    memory = empty(size, uint8)
    return SimpleNamespace(ptr=memory.data.ptr, memory=memory)


def _nothing(*_):
    pass


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=_nothing)


cuda = SimpleNamespace(
    Stream=Stream,
    Device=Device,
    Event=Event,
    get_current_stream=Stream,
    get_elapsed_time=lambda start, stop: 1000 * (stop.time - start.time),
    alloc_pinned_memory=_pinned,
    set_allocator=_nothing,
    nvtx=SimpleNamespace(RangeStart=_nothing, RangeEnd=_nothing),
    runtime=SimpleNamespace(
        memcpyAsync=_copy, memcpyDeviceToDevice=3, memcpyHostToDevice=1, profilerStart=_nothing, profilerStop=_nothing
    ),
)
