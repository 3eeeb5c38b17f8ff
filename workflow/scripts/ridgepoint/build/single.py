"""Compiling one .cu file by itself, as the workflow would, to look at its instructions."""

from collections.abc import Callable
from pathlib import Path

from ridgepoint.build.catalog import Kernel, select
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.build.units import compile_unit
from ridgepoint.core import config as configuration
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.card import find_card

ARCH_WITHOUT_GPU = "sm_90a"


def compile_file(file: Path, arch: str | None, warn: Callable[[str], None]) -> Path:
    """Its object file. It needs no launcher, and keeps its flags and include folders if the config lists it."""
    if not file.is_file():
        raise RidgepointError(f"{file} does not exist; `ridgepoint new NAME` writes a kernel to start from")
    config = configuration.load({"arch": arch} if arch else {})
    arch = config["arch"] or (card.arch if (card := find_card()) else None)
    if not arch:
        arch = ARCH_WITHOUT_GPU
        warn(f"no GPU is visible, so {file} is compiled for {arch}; --arch chooses another target")
    known = select([], config["own_kernels"])
    listed = (kernel for kernel in known if not kernel.sweep and kernel.file.resolve() == file.resolve())
    kernel = next(listed, None) or Kernel(file.name, file.absolute(), kind="cuda")
    unit = compile_unit(kernel, find_toolchain(), arch, for_linking=False)
    if unit.object_file is None:
        raise unit.failure()
    return unit.object_file
