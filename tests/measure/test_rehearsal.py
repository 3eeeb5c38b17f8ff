import subprocess
import sys

import pytest

# Without `suppress`, so that a rehearsal that never gets anywhere is noticed.
REHEARSE = """
import contextlib
from ridgepoint.measure import rehearsal
rehearsal.suppress = lambda *_: contextlib.nullcontext()
rehearsal.CASES = [case for case in rehearsal.CASES if case.work.flops < 1e6]
rehearsal._rehearse()
print(len(rehearsal.CASES))
"""


@pytest.mark.slow
def test_the_rehearsal_sets_its_cases_up(gpu_machine):
    assert int(subprocess.check_output([sys.executable, "-c", REHEARSE], env=gpu_machine)) > 10
