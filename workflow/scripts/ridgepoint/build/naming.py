"""The kernel that a word on the command line means: a name, or a file."""

from pathlib import Path

from ridgepoint.build.catalog import LADDER, PORTABLE_SUFFIX, Kernel, OwnEntry, own_kernels, select, unknown_kernel
from ridgepoint.errors import RidgepointError


def named_kernel(name: str, own_entries: list[OwnEntry]) -> tuple[Kernel, bool]:
    """The kernel, and whether its portable path is meant."""
    if name.endswith((".cu", ".py")):
        file = Path(name)
        return listed_kernel(file, own_entries) or own_kernels({"name": file.name, "file": name})[0], False
    kernels = select(list(LADDER), own_entries)
    for kernel in kernels:
        if name in (kernel.name, kernel.name + PORTABLE_SUFFIX):
            return kernel, name != kernel.name
    raise unknown_kernel(name, [kernel.name for kernel in kernels])


def listed_kernel(file: Path, own_entries: list[OwnEntry]) -> Kernel | None:
    """A file that the config lists keeps its flags, include folders and accuracy class."""
    if not file.is_file():
        raise RidgepointError(f"{file} does not exist; `ridgepoint new NAME` writes a kernel to start from")
    known = select(list(LADDER), own_entries)
    return next((kernel for kernel in known if not kernel.sweep and kernel.file.resolve() == file.resolve()), None)
