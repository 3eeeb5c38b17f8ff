"""A kernel that is a Python function."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from ridgepoint.build.catalog import Kernel
from ridgepoint.errors import RidgepointError


def load_function(kernel: Kernel) -> Callable[..., object]:
    if kernel.arrays == "torch":
        importlib.import_module("torch")  # now, so that the engine makes its stream current there
    return _function(kernel.file, kernel.function)


@functools.cache
def _function(file: Path, name: str) -> Callable[..., object]:
    sys.path.append(str(file.parent))
    spec = importlib.util.spec_from_file_location(f"own_kernel_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, name, None)
    if not callable(function):
        raise RidgepointError(f"{file} defines no function `{name}`; name yours with `function:` in the config")
    return function
