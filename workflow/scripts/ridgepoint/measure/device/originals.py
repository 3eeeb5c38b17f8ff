"""Noticing that a candidate has replaced a clock or a part of the harness, with which it shares an interpreter."""

import functools
import sys
from collections.abc import Iterator
from types import FunctionType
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
    """Checked after every launch, so the usual answer comes from comparing whole dictionaries."""

    def __init__(self, watching: bool = True) -> None:
        spaces = _namespaces() if watching else ()
        self._spaces = [(name, vars(space), vars(space).copy(), keys) for name, space, keys in spaces]
        held = [(name, key, value) for name, _, then, keys in self._spaces if not keys for key, value in then.items()]
        self._codes = [(name, key, value, value.__code__) for name, key, value in held if type(value) is FunctionType]
        self._tables = [
            (name, key, value, {**value}) for name, key, value in held if type(value) is dict and key.isupper()
        ]

    def check(self) -> None:
        changed = [(name, key) for name, key, function, code in self._codes if function.__code__ is not code]
        changed += [(name, key) for name, key, table, contents in self._tables if table != contents]
        for name, now, then, keys in self._spaces:
            if keys or now != then:
                rebound = (key for key in keys or {*now, *then} if now.get(key) is not then.get(key))
                changed += [(name, key) for key in rebound if keys or _matters(key, now.get(key), then.get(key))]
        if changed:
            raise Wrong(f"replaced {'.'.join(changed[0])}, on which measuring relies")


def _matters(key: str, *values: Any) -> bool:
    """Code and constants do. State, such as what pickle notes on a class, does not."""
    return key.isupper() or any(callable(value) or isinstance(value, property) for value in values)


def _namespaces() -> Iterator[tuple[str, object, tuple[str, ...] | None]]:
    """Each watched module and its classes, with the names that are watched, or None for all."""
    modules = {name: sys.modules[name] for name in list(sys.modules) if name.startswith(HARNESS)}
    for name in CLOCKS:
        package, *parts = name.split(".")
        if package in sys.modules:
            modules[name] = functools.reduce(getattr, parts, sys.modules[package])
    for name, module in modules.items():
        keys = CLOCKS.get(name)
        yield name, module, keys
        for key, value in list(vars(module).items()):
            if isinstance(value, type) and (key in keys if keys else value.__module__ == name):
                yield f"{name}.{key}", value, None
