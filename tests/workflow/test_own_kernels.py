"""A bad kernel costs only its own row. The GPU is the stand-in, so these kernels are C++."""

import json

import pandas as pd
import pytest

from ridgepoint.store.records import parse_records
from standins import SMALL_STUDY, WorkFolder

pytestmark = pytest.mark.slow

BODIES = {
    "good": "return cpu_sgemm(args);",
    "racy": "return cpu_sgemm(args);",
    "picky": 'return args.m < 4 ? plan.decline("too few rows") : cpu_sgemm(args);',
    "wrong": "cpu_sgemm(args); if (args.m == 100) args.c[2 * args.ldc + 3] += 1; return SgemmStatus::ok;",
    "stray": "args.c[args.m * args.ldc] = 0; return cpu_sgemm(args);",
    "vandal": "cpu_sgemm(args); const_cast<float*>(args.b)[0] = 0; return SgemmStatus::ok;",
    "crashing": "abort();",
    "hanging": "for (;;) pause();",
    "lazy": "static int calls; return args.m == 64 && ++calls > 2 ? SgemmStatus::ok : cpu_sgemm(args);",
    "grid": 'static_assert(WAIT < 9e6, "too long"); usleep(WAIT); return cpu_sgemm(args);',
}
PYTHON = "def sgemm(a, b, c, alpha, beta):\n    c[...] = alpha * (a @ b) + (beta * c if beta else 0)\n"


def write_kernel(folder, name, body):
    launcher = f"SGEMM_LAUNCHER(args, plan) {{ if (args.plan_only) return SgemmStatus::ok; {body} }}"
    (folder / f"{name}.cu").write_text(f'#include "cpu_sgemm.h"\n{launcher}\n')
    return {"name": name, "file": str(folder / f"{name}.cu")}


@pytest.fixture(scope="module")
def mixed(gpu_machine, tmp_path_factory):
    outside = tmp_path_factory.mktemp("my kernels")
    own = [write_kernel(outside, name, body) for name, body in BODIES.items()]
    own[-2]["accuracy"] = "tf32"  # so that the lazy one's first calls at 64³ are not spent on hard inputs
    own[-1]["sweep"] = {"WAIT": [0, 50000, 9000000]}
    (outside / "plain.py").write_text(PYTHON)
    own.append({"name": "python", "file": str(outside / "plain.py"), "accuracy": "tf32"})
    study = SMALL_STUDY | {"kernels": [], "own_kernels": own, "kernel_timeout_s": 8, "ncu": "skip"}
    folder = WorkFolder(tmp_path_factory.mktemp("mixed"), gpu_machine, **study)
    folder.output = folder.run("all", "--cores", "2", status=1, STANDIN_SANITIZER="racy.cu")
    return folder


def test_only_sound_kernels_have_times(mixed):
    table = pd.read_csv(mixed.results / "bench_median.csv").set_index(["shape", "kernel"])
    assert set(table.loc["64"].index) == {"k0", "good", "picky", "python", "grid-WAIT0", "grid-WAIT50000"}
    assert set(table.loc["thin"].index) == set(table.loc["64"].index) - {"picky"}
    assert table.loc[("64", "python"), "accuracy"] == "tf32"


@pytest.mark.parametrize(
    "line",
    [
        "wrong: wrong at 100×100×100: C[2,3] is",
        "stray: wrong at 1×1×1: wrote out of bounds, 1 elements past the end of C",
        "vandal: wrong at 1×1×1: wrote out of bounds, into or beside B",
        "crashing: crashed at 1×1×1: the process ended with Aborted",
        "hanging: hung at 1×1×1",
        "lazy: wrong at 64×64×64: right at first",
        "racy: wrong under racecheck: Error: Race reported",
    ],
)
def test_each_fault_is_reported_and_the_run_is_still_packed(mixed, line):
    assert line in mixed.output
    assert line.split(": ", 1)[1] in (mixed.results / "manifest.txt").read_text()
    assert (mixed.results / "run.tgz").exists()


def test_a_sweep_lists_what_did_not_compile_and_times_its_winner_again(mixed):
    assert "too long" in json.loads((mixed.results / "build.json").read_text())["kernels"]["grid-WAIT9000000"]["reason"]
    again = parse_records((mixed.results / "retime.txt").read_text(), "retime.txt")
    assert {record["kernel"] for record in again} == {"k0", "grid-WAIT0"}


def test_a_kernel_that_does_not_compile_stops_the_run_before_measuring(gpu_machine, tmp_path):
    own = [write_kernel(tmp_path, "typo", "return cpu_sgem(args);")]
    folder = WorkFolder(tmp_path, gpu_machine, **SMALL_STUDY, own_kernels=own, ncu="skip")
    assert "cpu_sgem" in folder.run("all", status=1)
    assert not folder.runs()


def test_bench_checks_and_times_one_kernel(gpu_machine, tmp_path):
    folder = WorkFolder(tmp_path, gpu_machine)
    row = json.loads(folder.ridgepoint("bench", "k3", 20, 30, 40, 2, "--json").stdout)
    assert (row["kernel"], row["m"], row["n"], row["k"]) == ("k3", 20, 30, 40)
    assert row["gflops"] == pytest.approx(2 * 20 * 30 * 40 / row["ms"] / 1e6)
    assert 0 < row["error"] < 1e-6
    assert json.loads(folder.ridgepoint("bench", "k3", 8, "--once", "--json").stdout)["ms"] is None
    write_kernel(tmp_path, "wrong", BODIES["wrong"])
    assert "C[2,3]" in folder.ridgepoint("bench", "./wrong.cu", 100, 1, status=1).stderr
    assert "unknown kernel" in folder.ridgepoint("bench", "k33", status=1).stderr
    folder.ridgepoint("bench", "k3", 0, status=2)


def test_a_slow_import_is_no_hang(gpu_machine, tmp_path):
    (tmp_path / "slow.py").write_text(f"import time\ntime.sleep(3)\n{PYTHON}")
    folder = WorkFolder(tmp_path, gpu_machine, kernel_timeout_s=2)
    assert json.loads(folder.ridgepoint("bench", "./slow.py", 8, 1, "--json").stdout)["ms"] > 0


def test_new_never_overwrites(gpu_machine, tmp_path):
    folder = WorkFolder(tmp_path, gpu_machine)
    folder.ridgepoint("new", "mine")
    assert "kernel=mine" in folder.run("all", "-n", "--configfile", "mine.yaml")
    (tmp_path / "mine.cu").write_text("edited")
    folder.ridgepoint("new", "mine", status=1)
    assert (tmp_path / "mine.cu").read_text() == "edited"
    assert "not a name" in folder.ridgepoint("new", "../x", status=1).stderr


def test_the_console_and_the_report_say_what_to_do_about_each_fault(mixed):
    assert "5 worked, 7 failed" in mixed.output
    report = (mixed.results / "report.md").read_text()
    for title in ("vandal: it changed A or B", "racy: its threads race", "lazy: its result was not ready"):
        assert f"### {title}" in report
    assert "grid, 1 variant: it does not compile" in report


def test_the_run_keeps_each_own_kernels_source(mixed):
    own = mixed.runs()[0] / "sources/own"
    assert (own / "python/plain.py").read_text() == PYTHON
    assert "WAIT" in (own / "grid/grid.cu").read_text()
