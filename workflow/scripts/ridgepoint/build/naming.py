"""The kernel that a word on the command line means: a name, or a file."""

from pathlib import Path

from ridgepoint.build.catalog import LADDER, PORTABLE_SUFFIX, Kernel, OwnEntry, own_kernels, select, unknown_kernel
from ridgepoint.errors import RidgepointError


def named_kernel(name: str, own_entries: list[OwnEntry]) -> tuple[Kernel, bool]:
    """The kernel, and whether its portable path is meant."""
    kernels = select(list(LADDER), own_entries)
    if name.endswith((".cu", ".py")):
        return _from_file(Path(name), kernels), False
    for kernel in kernels:
        if name in (kernel.name, kernel.name + PORTABLE_SUFFIX):
            return kernel, name != kernel.name
    raise unknown_kernel(name, [kernel.name for kernel in kernels])


def _from_file(file: Path, known: list[Kernel]) -> Kernel:
    """A file that the config lists keeps its flags and accuracy class."""
    if not file.is_file():
        raise RidgepointError(f"{file} does not exist; `ridgepoint new NAME` writes a kernel to start from")
    listed = (kernel for kernel in known if not kernel.sweep and kernel.file.resolve() == file.resolve())
    return next(listed, None) or own_kernels({"name": file.name, "file": str(file)})[0]
