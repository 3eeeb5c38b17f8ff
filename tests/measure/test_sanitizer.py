import pytest

from ridgepoint.measure.sanitizer import judge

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
