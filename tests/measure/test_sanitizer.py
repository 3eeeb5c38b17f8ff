from collections import namedtuple
from types import SimpleNamespace
from unittest import mock

import pytest

from ridgepoint.measure import sanitizer
from ridgepoint.measure.sanitizer import judge
from ridgepoint.measure.watched import Watched

BAD_READ = """========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 16 bytes
=========     at tile+0x3310 in mine.cu:90
=========     by thread (257,0,0) in block (1,0,0)
========= ERROR SUMMARY: 1 error
"""


def test_a_finding_names_its_place():
    verdict = judge(BAD_READ, finished=False)
    assert verdict.status == "wrong"
    assert verdict.note.startswith("Invalid __global__ read of size 16 bytes at tile+0x3310 in mine.cu:90")


def test_clean_needs_both_the_summary_and_a_program_that_finished():
    assert judge("========= ERROR SUMMARY: 0 errors", finished=True).ok
    assert judge("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)", finished=True).ok
    assert judge("========= ERROR SUMMARY: 0 errors", finished=False) is None
    assert judge("========= Error: Device not supported.\n========= ERROR SUMMARY: 1 error", finished=True) is None


@pytest.mark.parametrize(
    "line",
    [
        "Potential invalid __global__ read of size 4 bytes",
        "WARNING: Race reported between Write access at 0x90 in mine.cu:7",
        "ERROR: Race reported between Write access at 0x90 in mine.cu:7",
        "Warning: Race reported between Read access at tile+0x90 in mine.cu:7",
        "Warning: (Warp Level Programming) Potential RAW hazard detected at __shared__ 0x0 in block (0,0,0) :",
        "Stack overflow",
    ],
)
def test_each_wording_of_a_finding_is_one(line):
    verdict = judge(f"========= COMPUTE-SANITIZER\n========= {line}\n========= ERROR SUMMARY: 1 error\n", finished=True)
    assert (verdict.status, verdict.note) == ("wrong", line)


@pytest.mark.parametrize("shares_card", [True, False])
@pytest.mark.parametrize("racy", [None, "d"])
def test_shared_processes_miss_no_kernel_and_blame_only_the_racy_one(stand_in_cupy, monkeypatch, shares_card, racy):
    from ridgepoint.measure.device import bare

    Kernel, launched, processes = namedtuple("Kernel", "name"), [], []

    def run_watched(command, function, _, *job, timeout):
        own = []
        operator = SimpleNamespace(load=own.append, bare=lambda *_: mock.Mock())
        processes.append(own)
        bare.sanitize(operator, *job)
        launched.extend(own)
        clean = "========= RACECHECK SUMMARY: 0 hazards"
        return Watched(True, None, "========= Error: Race reported" if Kernel(racy) in own else clean)

    monkeypatch.setattr(bare.ctypes, "CDLL", lambda _: None)
    monkeypatch.setattr(sanitizer.os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(sanitizer, "find_tool", str)
    monkeypatch.setattr(sanitizer, "run_watched", run_watched)
    kernels = list(map(Kernel, "abcdefg"))
    found = sanitizer.Sanitizer(None, "made-up.so", ["a case"], (), shares_card).outcomes({"racecheck": kernels})
    statuses = {name: outcome.status for (_, name), outcome in found.items()}
    assert statuses == {name: "wrong" if name == racy else "ok" for name in "abcdefg"}
    if not racy:
        assert sorted(launched) == kernels
        assert (len(processes) > 1) == shares_card
