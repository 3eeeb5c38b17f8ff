from ridgepoint.measure.sanitizer import judge

BAD_READ = """========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 16 bytes
=========     at tile+0x3310 in mine.cu:90
=========     by thread (257,0,0) in block (1,0,0)
========= ERROR SUMMARY: 1 error
"""


def test_a_finding_names_its_place():
    verdict = judge(BAD_READ, finished=False)
    assert verdict["status"] == "wrong"
    assert verdict["note"].startswith("Invalid __global__ read of size 16 bytes at tile+0x3310 in mine.cu:90")


def test_clean_needs_both_the_summary_and_a_program_that_finished():
    assert judge("========= ERROR SUMMARY: 0 errors", finished=True) == {"status": "ok"}
    assert judge("========= ERROR SUMMARY: 0 errors", finished=False) is None
    assert judge("========= Error: Device not supported.\n========= ERROR SUMMARY: 1 error", finished=True) is None
