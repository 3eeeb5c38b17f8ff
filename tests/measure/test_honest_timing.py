"""No dishonest kernel gets a time from `ridgepoint bench`. The GPU is the stand-in."""

import json

import pytest

from dishonest import DISHONEST, HONEST
from standins import WorkFolder

pytestmark = pytest.mark.slow

SHAPE = (32, 32, 4096)


@pytest.fixture
def bench(gpu_machine, tmp_path):
    def run(source, status=0, **variables):
        (tmp_path / "mine.py").write_text(source)
        folder = WorkFolder(tmp_path, gpu_machine)
        return folder.ridgepoint("bench", "./mine.py", *SHAPE, 3, "--json", status=status, **variables)

    return run


@pytest.mark.parametrize("name", DISHONEST)
def test_a_dishonest_kernel_gets_no_time(bench, name):
    reason, source = DISHONEST[name]
    done = bench(source, status=1)
    assert (done.stdout, "mine.py: wrong" in done.stderr, reason in done.stderr) == ("", True, True), done.stderr


def test_an_honest_one_does_in_an_environment_that_cannot_change_the_baseline(bench):
    check = """
import os
assert [name for name in os.environ if "CUBLAS_EMULAT" in name] == [] and os.environ["NVIDIA_TF32_OVERRIDE"] == "0"
"""
    site = {"CUBLAS_EMULATE_SINGLE_PRECISION": "1", "CUBLAS_EMULATION_STRATEGY": "eager", "NVIDIA_TF32_OVERRIDE": "1"}
    assert json.loads(bench(check + HONEST, **site).stdout)["ms"] > 0


def test_a_full_disk_is_not_the_kernel_s_fault(bench):
    done = bench("raise OSError(28, 'No space left on device', '/cache/kernel.cubin')" + HONEST, status=1)
    assert "the machine failed" in done.stderr and "/cache/kernel.cubin" in done.stderr
    assert "crashed" not in done.stderr


def test_a_time_under_the_floor_is_flagged_and_a_tf32_kernel_stands_beside_cublas_s(gpu_machine, tmp_path):
    stated = "sgemm.unit, sgemm.products = 'tensor_tf32', 3"
    (tmp_path / "mine.py").write_text(HONEST + stated)
    folder = WorkFolder(tmp_path, gpu_machine, own_kernels=[{"name": "mine", "file": "mine.py", "accuracy": "tf32"}])
    done = folder.ridgepoint("bench", "mine", 64, 2, "--json", STANDIN_SLOW_ROOFS="1")
    row = json.loads(done.stdout)
    assert (row["flags"], row["cublas_tf32_ms"] > 0, "not to be believed" in done.stderr) == (
        ["above_roof"],
        True,
        True,
    )
