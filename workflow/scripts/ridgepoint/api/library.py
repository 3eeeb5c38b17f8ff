"""A kernel's launcher, built on first use into the user's cache."""

import ctypes
import functools

from ridgepoint.build.catalog import LADDER, with_dependencies
from ridgepoint.build.launcher import Launcher
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.build.units import compile_units, link
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.card import arch_for

AMPERE = (8, 0)
NEED_AMPERE = ("k7", "k8", "k9", "auto")  # they are built on cp.async and mbarrier


@functools.cache
def launcher(name: str, capability: tuple[int, int]) -> Launcher:
    if capability < AMPERE and name in NEED_AMPERE:
        raise RidgepointError(
            f"kernel `{name}` needs an Ampere or newer GPU (compute capability 8.0 or more), and this one's is "
            f"{capability[0]}.{capability[1]}. Use your framework's own matmul on it"
        )
    toolchain = find_toolchain()
    units = compile_units(with_dependencies([LADDER[name]]), toolchain, arch_for(*capability))
    for unit in units:
        if unit.object_file is None:
            raise unit.failure()
    return Launcher(ctypes.CDLL(str(link(units, toolchain))), LADDER[name].symbol)
