"""The compiler, the flags that every kernel shares, and the cuBLAS that goes with them."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.build.shell_paths import plain_path
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.tools import preferred_toolkits, require_tool, system_toolkit, tool_environment

HOST_TOOLS = ("g++", "ld", "objcopy")
# For the functions of one unit. It is not the number of cores, so that the binary does not depend on the machine.
COMPILER_THREADS = 8


@dataclass(frozen=True)
class Toolchain:
    nvcc: Path
    version: str

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def root(self) -> Path:
        return self.nvcc.resolve().parents[1]

    def flags(self, arch: str) -> list[str]:
        return [
            *("-O3", "-lineinfo", "-Xptxas", "-v", "-std=c++17"),
            f"-gencode=arch={arch.replace('sm_', 'compute_')},code={arch}",
            # Without -fno-gnu-unique, the loader would merge the static variables of two variants of one file.
            *("-Xcompiler", "-fPIC,-fno-gnu-unique"),
            *[f"--split-compile={COMPILER_THREADS}"] * (self.major >= 13),
        ]

    def run(self, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        """nvcc hands the shell its own folder and the temporary one too."""
        nvcc = plain_path(self.nvcc.parents[1]) / self.nvcc.parent.name / self.nvcc.name
        return run_tool([nvcc, *arguments], TMPDIR=str(plain_path(Path(tempfile.gettempdir()))))

    def cublas(self) -> Path:
        """The library itself: wheels have no unversioned link for `-lcublas` to find."""
        for root in [self.root, system_toolkit(), *preferred_toolkits()]:
            for folder in ("lib64", "lib", "lib/*-linux-gnu", "targets/*/lib", "../../math_libs/*/lib64"):
                for library in root.glob(f"{folder}/libcublas.so.{self.major}"):
                    return library.parent.resolve() / library.name
        raise RidgepointError(
            f"libcublas.so.{self.major} was not found beside {self.nvcc}. Install the toolkit's cuBLAS, "
            "or ridgepoint's `cuda13` extra"
        )


def find_toolchain() -> Toolchain:
    nvcc = require_tool("nvcc")
    if missing := [tool for tool in HOST_TOOLS if not shutil.which(tool)]:
        raise RidgepointError(f"building kernels needs {', '.join(missing)}: install g++ and binutils")
    banner = run_tool([nvcc, "--version"]).stdout
    if not (version := re.search(r"V(\d+\.\d+\.\d+)", banner)):
        raise RidgepointError(f"{nvcc} --version printed no version: {banner.strip()}")
    return Toolchain(nvcc.absolute(), version[1])


def run_tool(
    command: list[str | Path], timeout: float | None = None, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Run a program to its end, with both of its streams in `stdout`."""
    return subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=tool_environment() | variables,
        timeout=timeout,
    )
