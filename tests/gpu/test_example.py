"""examples/own-kernels on the real card: good kernels get times, and each bad one costs only its own row."""

import importlib.util
import os
import shutil

import pandas as pd
import pytest

from standins import CHECKOUT, WorkFolder, plain_environment

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = shutil.copytree(
        CHECKOUT / "examples" / "own-kernels", tmp_path_factory.mktemp("example"), dirs_exist_ok=True
    )
    folder = WorkFolder(path, os.environ | {"PYTHONPATH": plain_environment()["PYTHONPATH"]})
    assert "the run is complete and packed" in folder.run("all", "--cores", "4", status=1)
    return folder.results


def test_good_kernels_are_timed_in_their_accuracy_class(results):
    table = pd.read_csv(results / "bench_median.csv").query("shape == '2048'").set_index("kernel")
    assert set(table[table.sweep.isna()].index) == {"k0", "column", "triton"}
    assert table.accuracy["triton"] == "tf32"
    assert table.error["column"] < 2e-6 < table.error["triton"]


def test_bad_kernels_and_variants_are_listed(results):
    failures = pd.read_csv(results / "failures.csv").query("status != 'unverified'")
    status = dict(zip(failures.kernel, failures.status, strict=True))
    assert [status[name] for name in ("wrong", "crashing", "hanging")] == ["wrong", "crashed", "hung"]
    assert "another stream" in failures.set_index("kernel").note["other-stream"]
    assert (status["grid-ROWS32-THREADS64"], status["grid-ROWS4-THREADS2048"]) == ("not_built", "failed")


def test_the_sweep_is_ranked_and_its_winner_timed_again(results):
    ranked = pd.read_csv(results / "sweeps.csv").query("shape == '2048'").set_index("rank")
    assert len(ranked) == 9
    assert ranked.retimed_ms[1] > 0
