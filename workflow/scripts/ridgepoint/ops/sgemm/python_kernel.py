"""A kernel that is a Python function."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from ridgepoint.build.catalog import Kernel
from ridgepoint.build.launcher import UNITS, Plan
from ridgepoint.errors import RidgepointError
from ridgepoint.ops.call import Declined, Failed

MOST_PRODUCTS = 99


def load_function(kernel: Kernel) -> Callable[..., object]:
    if kernel.arrays == "torch":
        importlib.import_module("torch")  # now, so that the engine makes its stream current there
    return _function(kernel.file, kernel.function)


def runner(kernel: Kernel, *arguments: object) -> Callable[[object], None]:
    """It is given a workspace, as a launcher is, and needs none."""
    function = load_function(kernel)

    def run(workspace: object) -> None:
        try:
            function(*arguments)
        except NotImplementedError as reason:
            raise Declined(str(reason)) from reason

    return run


def stated_plan(kernel: Kernel) -> Plan:
    """A function on tensor cores names its roof in its attributes `unit` and `products`, as a launcher does."""
    function = load_function(kernel)
    unit, products = getattr(function, "unit", UNITS[0]), getattr(function, "products", 1)
    if unit not in UNITS or not isinstance(products, int) or not 1 <= products <= MOST_PRODUCTS:
        raise Failed(
            f"`{kernel.function}.unit` must be one of {', '.join(UNITS)}, and `.products` from 1 to {MOST_PRODUCTS}"
        )
    return Plan(unit=UNITS.index(unit), products=products)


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
