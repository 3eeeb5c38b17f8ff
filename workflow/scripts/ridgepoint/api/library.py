"""A kernel's launcher, built on first use into the user's cache."""

import ctypes
import functools

from ridgepoint.build.catalog import LADDER
from ridgepoint.build.launcher import Launcher
from ridgepoint.build.units import library_of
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
    library = library_of([LADDER[name]], arch_for(*capability))
    return Launcher(ctypes.CDLL(str(library)), LADDER[name].symbol)
