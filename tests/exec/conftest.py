import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ridgepoint.api.exec import environment
from ridgepoint.api.exec.execute import execute
from ridgepoint.build.calibration import FITTED
from ridgepoint.build.preload import SOURCES, include_flags
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.gpu.tools import find_tool

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def standins(tmp_path_factory):
    """A folder with stand-ins for cuBLAS 12 and 13, cuSOLVER, the driver and our kernels, and users of cuBLAS."""
    if not find_tool("nvcc"):
        pytest.skip("needs CUDA's headers")
    folder = tmp_path_factory.mktemp("cublas")

    def build(source, name, *flags):
        command = ["g++", "-std=c++17", "-fPIC", "-O1", *include_flags(find_toolchain()), HERE / "standins" / source]
        subprocess.run([*command, "-o", name, *flags], cwd=folder, check=True)

    for major in (12, 13):
        name = f"libcublas.so.{major}"
        (folder / "versions").write_text(f"{name} {{ global: cublas*; local: *; }};")
        build("cublas.cpp", name, "-shared", f"-DMAJOR={major}", f"-Wl,-soname,{name},--version-script=versions")
        build("module.cpp", f"module{major}.so", "-shared", name)
    build("module.cpp", "program", "-DPROGRAM", "libcublas.so.12")
    build("cusolver.cpp", "libcusolver.so.12", "-shared", "libcublas.so.13")
    build("cuda.cpp", "libcuda.so.1", "-shared", "-Wl,-soname,libcuda.so.1")
    build("kernels.cpp", "kernels.so", "-shared", f"-I{SOURCES}", HERE / "standins" / "passes.cpp")
    return folder


@pytest.fixture
def under_exec(standins, tmp_path, monkeypatch, capfd):
    """Runs a command under `exec` on a made-up Hopper machine."""
    log, trace = tmp_path / "log", tmp_path / "trace.csv"
    kernels = {"KERNELS": str(standins / "kernels.so"), "CARD": str(FITTED["NVIDIA H200"])}
    monkeypatch.setattr(environment, "_kernels", lambda toolchain, force: kernels)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(standins))
    monkeypatch.setenv("STANDIN_LOG", str(log))
    monkeypatch.setenv("PYTHONPATH", str(HERE / "programs"), prepend=os.pathsep)
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)

    def run(*command, mood="", card=FITTED["NVIDIA H200"], **options):
        kernels["CARD"] = str(card)
        monkeypatch.setenv("STANDIN_MOOD", mood)
        log.write_text("")
        trace.write_text("")
        status = execute([*map(str, command)], environment.Options(**options), trace)
        out, err = capfd.readouterr()
        rows = list(csv.DictReader(trace.read_text().splitlines()))
        return SimpleNamespace(
            status=status, out=out, err=err, rows=rows, trace=trace, log=log.read_text().splitlines()
        )

    return run


@pytest.fixture
def calls(under_exec):
    """Makes calls, each given by its fields of programs/blas.py's Call."""

    def run(*fields, **options):
        result = under_exec(sys.executable, "-m", "calls", json.dumps(fields), **options)
        assert result.out, result.err
        result.statuses = json.loads(result.out)
        return result

    return run
