"""Compiling each kernel as its own translation unit, and linking them. Products are cached by content."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ridgepoint.build.catalog import BASELINE, Kernel
from ridgepoint.build.sources import include_folders, kernel_hash
from ridgepoint.build.toolchain import Toolchain, compiler_flags, run_tool
from ridgepoint.core.files import atomic, digest, write_text
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.tools import require_tool

LINKER_FLAG_PREFIXES = ("-l", "-L")


@dataclass(frozen=True)
class Unit:
    kernel: Kernel
    object_file: Path | None  # None if it did not compile
    log: str

    def failure(self) -> RidgepointError:
        return RidgepointError(
            f"kernel `{self.kernel.name}` ({self.kernel.file}) does not compile:\n{self.log.strip()}"
        )


def cache_folder() -> Path:
    return user_cache_path("ridgepoint", ensure_exists=True)


def in_parallel() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)


def compile_units(kernels: list[Kernel], toolchain: Toolchain, arch: str) -> list[Unit]:
    with in_parallel() as pool:
        return list(pool.map(lambda kernel: _compile(kernel, toolchain, arch), kernels))


def _compile(kernel: Kernel, toolchain: Toolchain, arch: str) -> Unit:
    folders = include_folders(kernel)
    if kernel.name == BASELINE:
        folders.append(toolchain.cublas().parents[1] / "include")
    command = [
        str(toolchain.nvcc),
        *compiler_flags(arch),
        *(f"-I{folder}" for folder in folders),
        *kernel.flags,
        *(f"-D{macro}={value}" for macro, value in kernel.defines.items()),
        f"-DSGEMM_SYMBOL={kernel.symbol}",
        *("-c", str(kernel.file)),
    ]
    cached = cache_folder() / f"{digest([command, toolchain.version, kernel_hash(kernel)])[:32]}.o"
    log = cached.with_suffix(".log")
    with FileLock(cached.with_suffix(".lock")):
        if not cached.exists():
            try:
                with atomic(cached) as scratch:
                    write_text(log, _succeed([*command, "-o", scratch]))
                    _keep_private(scratch, kernel)
            except RidgepointError as error:
                return Unit(kernel, None, str(error))
    return Unit(kernel, cached, log.read_text(encoding="utf-8"))


def _keep_private(object_file: Path, kernel: Kernel) -> None:
    """Leave only the entry points global. Otherwise two variants of one file would share a template's code."""
    exported = "ridgepoint_*" if kernel.kind == "probe" else kernel.symbol
    required = [] if kernel.kind == "probe" else [f"--require-defined={exported}"]
    merged = object_file.with_suffix(".merged")
    try:
        if run_tool(["ld", "-r", "--force-group-allocation", *required, object_file, "-o", merged]).returncode:
            raise RidgepointError("it has no launcher: define one with SGEMM_LAUNCHER, as `ridgepoint new` does")
        _succeed(["objcopy", "--wildcard", f"--keep-global-symbol={exported}", merged, object_file])
    finally:
        merged.unlink(missing_ok=True)


def link(units: list[Unit], toolchain: Toolchain) -> Path:
    """One shared library of the units that compiled. It is stripped, so the same sources give the same bytes."""
    command = [str(toolchain.nvcc), "-shared", "--no-device-link", "-Wno-deprecated-gpu-targets"]
    command += ["-Xlinker", "--strip-all,--no-undefined", f"-L{toolchain.root / 'lib'}"]
    command += [str(unit.object_file) for unit in units if unit.object_file]
    command += [flag for unit in units for flag in unit.kernel.flags if flag.startswith(LINKER_FLAG_PREFIXES)]
    if any(unit.kernel.name == BASELINE for unit in units):
        cublas = toolchain.cublas()
        command += [f"-L{cublas.parent}", f"-l:{cublas.name}", "-Xlinker", f"-rpath={cublas.parent}"]
    cached = cache_folder() / f"{digest(command)[:32]}.so"
    if not cached.exists():
        with atomic(cached) as scratch:
            _succeed([*command, "-o", scratch])
    return cached


def disassemble(object_file: Path) -> str:
    cached = object_file.with_suffix(".sass")
    if not cached.exists():
        write_text(cached, _succeed([require_tool("cuobjdump"), "-sass", object_file]))
    return cached.read_text(encoding="utf-8")


def _succeed(command: list[str | Path]) -> str:
    result = run_tool(command)
    if result.returncode:
        raise RidgepointError(result.stdout.strip() or f"{command[0]} ended with status {result.returncode}")
    return result.stdout
