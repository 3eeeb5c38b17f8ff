"""Compiling one .cu file by itself, as the workflow would, to look at its instructions."""

from collections.abc import Callable
from pathlib import Path

from ridgepoint.build.catalog import Kernel
from ridgepoint.build.naming import listed_kernel
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.build.units import compile_unit
from ridgepoint.core import config as configuration
from ridgepoint.gpu.card import find_card

ARCH_WITHOUT_GPU = "sm_90a"


def compile_file(file: Path, arch: str | None, warn: Callable[[str], None]) -> Path:
    """Its object file. It needs no launcher."""
    config = configuration.load({"arch": arch} if arch else {})
    kernel = listed_kernel(file, config["own_kernels"]) or Kernel(file.name, file.absolute(), kind="cuda")
    arch = config["arch"] or (card.arch if (card := find_card()) else None)
    if not arch:
        arch = ARCH_WITHOUT_GPU
        warn(f"no GPU is visible, so {file} is compiled for {arch}; --arch chooses another target")
    unit = compile_unit(kernel, find_toolchain(), arch, for_linking=False)
    if unit.object_file is None:
        raise unit.failure()
    return unit.object_file
