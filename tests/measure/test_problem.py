"""A case's reference, on the stand-in for CuPy, which flushes subnormals as the real one does."""

import subprocess
import sys

CHECK = """
from types import SimpleNamespace
from ridgepoint.measure.cases import Case
from ridgepoint.measure.device.problem import Problem

probes = SimpleNamespace(fill_uniform=lambda matrix, seed: matrix.fill(0))
problem = Problem(Case.square(48, inputs="near_smallest"), probes)
a, b, _ = (operand.get() for operand in problem.operands)
print(problem.reference.check(a @ b, 1).worst, problem.limits["fp32"])
"""


def test_subnormal_inputs_count_in_the_reference_and_do_not_widen_the_limit(gpu_machine):
    worst, limit = map(float, subprocess.check_output([sys.executable, "-c", CHECK], env=gpu_machine).split())
    assert worst < limit < 5e-6
