"""Noticing that a candidate has replaced a clock or a part of the harness, with which it shares an interpreter."""

import copy
import functools
import sys
from collections.abc import Iterator
from typing import Any

from ridgepoint.ops.call import Wrong

HARNESS = ("ridgepoint.measure.", "ridgepoint.ops.", "ridgepoint.build.probes", "ridgepoint.build.launcher")
# Libraries change their own modules as they load, so of those only the clocks are watched.
CLOCKS = {
    "time": ("perf_counter", "monotonic", "time"),
    "cupy.cuda": ("get_elapsed_time", "Event", "Stream", "Device"),
    "cupy.cuda.runtime": ("eventElapsedTime", "eventRecord", "deviceSynchronize"),
    "torch.cuda": ("Event", "synchronize"),
}


class Originals:
    def __init__(self) -> None:
        self._spaces = [(name, space, keys, _contents(space, keys)) for name, space, keys in _namespaces()]

    def check(self) -> None:
        for name, space, keys, before in self._spaces:
            if (now := _contents(space, keys)) != before:
                key = next(key for key in before | now if before.get(key) != now.get(key))
                raise Wrong(f"replaced {name}.{key}, on which measuring relies")


def _namespaces() -> Iterator[tuple[str, object, tuple[str, ...] | None]]:
    """Each watched module and its classes, with the names that are watched, or None for all."""
    modules = {name: module for name, module in list(sys.modules.items()) if name.startswith(HARNESS)}
    for name in CLOCKS:
        package, *parts = name.split(".")
        if package in sys.modules:
            modules[name] = functools.reduce(getattr, parts, sys.modules[package])
    for name, module in modules.items():
        keys = CLOCKS.get(name)
        yield name, module, keys
        for key, (value, _) in _contents(module, keys).items():
            if isinstance(value, type) and (keys or value.__module__ == name):
                yield f"{name}.{key}", value, None


def _contents(space: object, keys: tuple[str, ...] | None) -> dict[str, tuple[Any, Any]]:
    """Functions with their code, and copies of constants."""
    return {
        key: (copy.copy(value) if isinstance(value, dict) else value, getattr(value, "__code__", None))
        for key, value in list(vars(space).items())
        if (key in keys if keys else callable(value) or isinstance(value, property) or key.isupper())
    }
