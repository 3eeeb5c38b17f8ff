"""`ridgepoint exec` in front of the real cuBLAS."""

import csv
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ridgepoint.build import calibration
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.core.assets import PACKAGE
from ridgepoint.gpu.card import find_card

pytestmark = pytest.mark.gpu
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
PROGRAMS = Path(__file__).parents[1] / "exec" / "programs"
TORCH = PROGRAMS / "with_torch.py"
DRIVER = PROGRAMS / "with_driver.py"


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Runs Python under `exec`; returns the last line of its output, and the FP32 products that were taken."""
    if obstacle := calibration.of_card(card := find_card()).obstacle(card.name):
        pytest.skip(obstacle)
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
    ("family", "count", "sizes"),
    [
        ("real", 81, [0, 1, 2, 7, 33, 64, 130]),
        ("real", 9, [3, 200, 513, 768]),
        ("complex", 18, [0, 1, 2, 7, 33, 130, 257]),
        ("syrk", 9, [1, 70, 3000, 256, 1300]),
        ("trsm", 48, [1, 7, 128, 129, 300, 700]),
    ],
)
def test_the_grid_agrees_with_cublas(python, family, count, sizes):
    cublas = find_toolchain().cublas()
    products, taken = python(PROGRAMS / "grid.py", cublas, family, count, *sizes, options=["--force", "--check"])
    assert taken >= int(products) >= 2 * count


def test_choleskys_forms(python):
    if not (cusolver := next(find_toolchain().cublas().parent.glob("libcusolver.so.*"), None)):
        pytest.skip("needs cuSOLVER")
    made, taken = python(PROGRAMS / "cholesky.py", cusolver, "grid", 1, 129, 700, 1301, options=["--force", "--check"])
    assert taken == int(made) == 32


@pytest.mark.parametrize(
    ("use", "taken"), [("nested", 1), ("conditional", 1), ("two_at_once", 8), ("reset", 8), ("second_context", 12)]
)
def test_graphs_and_contexts(python, use, taken):
    assert python(DRIVER, find_toolchain().cublas(), use, options=["--force"])[1] == taken


def test_a_graph_holds_one_workspace_for_as_long_as_it_lives(python):
    """Reads the card's free memory, so nothing else may use it meanwhile."""
    held_mib, left_mib = map(int, python(DRIVER, find_toolchain().cublas(), "lifetime")[0].split())
    assert 8 * 64 <= held_mib <= 8 * 128 and left_mib < 64


def test_cupy_and_its_graphs(python):
    assert python(PROGRAMS / "with_cupy.py", find_toolchain().cublas())[1] == 3


@needs_torch
@pytest.mark.parametrize(
    ("use", "least"), [("layers", 6), ("compiled", 4), ("graph", 4), ("threads", 80), ("complex_products", 8)]
)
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
def test_no_more_than_256_mib_are_held(python):
    """Reads the card's free memory, so nothing else may use it meanwhile."""
    held_mib, taken = python(TORCH, "memory")
    assert taken >= 3 and int(held_mib) <= 256 + 32  # and our kernels' code


@needs_torch
def test_bits_do_not_depend_on_free_memory(python):
    """Fills the card."""
    assert python(TORCH, "full_card")[1] == 3


@needs_torch
def test_the_cap_leaves_larger_products_to_cublas(python):
    assert python(TORCH, "memory", options=["--max-workspace", "128M"])[1] < 3


@needs_torch
def test_solvers_residuals_are_as_small_as_without_us(python):
    plain = json.loads(subprocess.check_output([sys.executable, PROGRAMS / "solvers.py"]))
    output, taken = python(PROGRAMS / "solvers.py")
    ratios = {name: round(ours / plain[name], 2) for name, ours in json.loads(output).items()}
    print(ratios)
    assert taken > 20 and all(ratio <= 1.5 for ratio in ratios.values())
