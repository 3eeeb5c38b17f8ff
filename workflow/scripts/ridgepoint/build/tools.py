"""Finding CUDA's programs: in NVIDIA's wheels, on PATH, or in a toolkit's usual folder."""

import os
import shutil
import sys
from pathlib import Path

from ridgepoint.errors import RidgepointError


def _search_path() -> str:
    """The wheels come first, because they are pinned to match CuPy."""
    wheels = [Path(entry) / "nvidia" / "cu13" / "bin" for entry in sys.path]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin"
    return os.pathsep.join([*(str(folder) for folder in wheels if folder.is_dir()), *os.get_exec_path(), str(toolkit)])


def find_tool(name: str) -> Path | None:
    found = shutil.which(name, path=_search_path())
    return Path(found) if found else None


def require_tool(name: str) -> Path:
    if tool := find_tool(name):
        return tool
    raise RidgepointError(
        f"{name} was not found. Put a CUDA toolkit on PATH or in CUDA_HOME, or install ridgepoint's `cuda13` extra"
    )


def tool_environment() -> dict[str, str]:
    """For running a tool that calls another, as cuobjdump calls nvdisasm."""
    return os.environ | {"PATH": _search_path()}
