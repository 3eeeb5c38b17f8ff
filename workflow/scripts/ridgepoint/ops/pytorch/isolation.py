"""Keeping what a candidate does to torch from the reference, and from the checks."""

import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.pytorch import switches

WATCHED = ("torch", "torch.nn.functional", "torch.linalg", "torch.cuda", "math", "time")
TORCH_FOLDER = str(Path(torch.__file__).parent)


class Isolation:
    """One for each candidate. It keeps its own switches, and may replace none of the functions that judge it."""

    def __init__(self, start: switches.Switches) -> None:
        self._switches = start
        ours = [module for name, module in sys.modules.items() if name.startswith(__package__ or "")]
        classes = [torch.Tensor, torch.cuda.Event, torch.cuda.Stream]
        classes += [each for each in vars(torch.nn).values() if isinstance(each, type)]
        classes += [each for module in ours for each in vars(module).values() if _defined_in(each, module)]
        self._owners: list[Any] = [*(sys.modules[name] for name in WATCHED), *ours, *classes]
        self._remember()

    def enter(self) -> None:
        switches.apply(self._switches)

    def leave(self) -> None:
        replaced, self._switches = self._restore(), switches.read()
        switches.apply(switches.STRICT)
        if replaced:
            raise Wrong(f"it replaced {replaced[0]}, on which the reference, the clock or the checks depend")

    def _remember(self) -> None:
        self._originals = [dict(vars(owner)) for owner in self._owners]
        self._identities = [list(map(id, names.values())) for names in self._originals]

    def _restore(self) -> list[str]:
        replaced, changed = [], False
        for owner, originals, identities in zip(self._owners, self._originals, self._identities, strict=True):
            if list(map(id, vars(owner).values())) == identities:
                continue
            changed = True
            for name, value in list(vars(owner).items()):
                inherited = getattr(owner.__base__, name, None) if isinstance(owner, type) else None
                original = originals.get(name, inherited)
                if value is not original and _is_relied_on(name, original) and not _torchs(value):
                    setattr(owner, name, original) if name in originals else delattr(owner, name)
                    replaced.append(f"{owner.__name__}.{name}")
        if changed:
            self._remember()
        return replaced


def _defined_in(value: Any, module: Any) -> bool:
    return isinstance(value, type) and value.__module__ == module.__name__


def _is_relied_on(name: str, original: Any) -> bool:
    """Code, and limits."""
    is_code = callable(original) or isinstance(original, property | cached_property)
    return is_code or (name.isupper() and original is not None)


def _torchs(value: Any) -> bool:
    """torch.compile wraps a few of torch's functions when it is first used."""
    code = getattr(getattr(value, "__func__", value), "__code__", None)
    return bool(code and code.co_filename.startswith((f"{TORCH_FOLDER}/_dynamo", f"{TORCH_FOLDER}/_compile")))
