"""The build hides a rehearsal's errors, so one that never gets anywhere would go unnoticed."""

import subprocess
import sys

import pytest

REHEARSE = """
from ridgepoint.measure.rehearsal import CASES, rehearse
small = [case for case in CASES if case.work.flops < 1e6]
rehearse(small)
print(len(small))
"""


@pytest.mark.slow
def test_the_rehearsal_sets_its_cases_up(gpu_machine):
    assert int(subprocess.check_output([sys.executable, "-c", REHEARSE], env=gpu_machine)) > 10
