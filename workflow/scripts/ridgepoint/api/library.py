"""A kernel's launcher, built on first use into the user's cache."""

import ctypes
import functools

from ridgepoint.build.catalog import LADDER, with_dependencies
from ridgepoint.build.launcher import Launcher
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.build.units import compile_units, link
from ridgepoint.gpu.card import arch_for


@functools.cache
def launcher(name: str, capability: tuple[int, int]) -> Launcher:
    toolchain = find_toolchain()
    units = compile_units(with_dependencies([LADDER[name]]), toolchain, arch_for(*capability))
    for unit in units:
        if unit.object_file is None:
            raise unit.failure()
    return Launcher(ctypes.CDLL(str(link(units, toolchain))), LADDER[name].symbol)
