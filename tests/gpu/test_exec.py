"""`ridgepoint exec` in front of the real cuBLAS."""

import csv
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.core.assets import PACKAGE
from ridgepoint.gpu.card import find_card

pytestmark = pytest.mark.gpu
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
PROGRAMS = Path(__file__).parents[1] / "exec" / "programs"
TORCH = PROGRAMS / "with_torch.py"


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Runs Python under `exec`; returns the last line of its output, and the FP32 products that were taken."""
    if find_card().capability != (9, 0):
        pytest.skip("needs a Hopper GPU")
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent), prepend=os.pathsep)

    def run(*arguments, options=()):
        command = [sys.executable, "-m", "ridgepoint", "exec", "--trace", tmp_path / "trace.csv", *options, "--"]
        result = subprocess.run([*command, sys.executable, *map(str, arguments)], capture_output=True, text=True)
        print(result.stderr)
        assert result.returncode == 0, result.stderr
        rows = csv.DictReader((tmp_path / "trace.csv").read_text().splitlines())
        return "".join(result.stdout.splitlines()[-1:]), sum(int(row["taken"]) for row in rows)

    return run


@pytest.mark.parametrize(
    ("count", "sizes"), [(81, [0, 1, 2, 7, 33, 64, 130]), (9, [3, 200, 513, 768])], ids=["small", "large"]
)
def test_the_grid_agrees_with_cublas(python, count, sizes):
    cublas = find_toolchain().cublas()
    products, taken = python(PROGRAMS / "grid.py", cublas, count, *sizes, options=["--force", "--check"])
    assert taken >= int(products) > 4 * count


def test_cupy_and_its_graphs(python):
    assert python(PROGRAMS / "with_cupy.py", find_toolchain().cublas())[1] == 3


@needs_torch
@pytest.mark.parametrize(("use", "least"), [("layers", 6), ("compiled", 4), ("graph", 4), ("threads", 80)])
def test_torch(python, use, least):
    assert python(TORCH, use)[1] >= least


@needs_torch
@pytest.mark.parametrize(("use", "taken"), [("layers", 6), ("graph", 4)])
def test_check_passes_on_real_products_and_leaves_a_capture_whole(python, use, taken):
    assert python(TORCH, use, options=["--check"])[1] == taken


@needs_torch
def test_two_processes_under_torchrun(python):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    assert python(*launcher, TORCH, "ranks")[1] == 2


@needs_torch
def test_only_the_largest_workspace_is_held(python):
    """Reads the card's free memory, so nothing else may use it meanwhile."""
    grown_mib, taken = python(TORCH, "memory")
    assert taken == 8 and 384 <= int(grown_mib) <= 512  # from 64 MiB to 512; all of them together are 2,304


@needs_torch
def test_the_cap_leaves_larger_products_to_cublas(python):
    assert 0 < python(TORCH, "memory", options=["--max-workspace", "256M"])[1] <= 4
