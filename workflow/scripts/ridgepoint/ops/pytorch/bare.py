"""A call for a profiler to watch, and nothing else: it inspects every module that is loaded, and saves all memory."""

import torch

from ridgepoint.ops.call import Launch
from ridgepoint.ops.pytorch.candidate import Loaded
from ridgepoint.ops.pytorch.problem import Problem


class Bare(Launch):
    def __init__(self, problem: Problem, case: str, device: torch.device, candidate: Loaded) -> None:
        torch.cuda.empty_cache()
        self._candidate, self._inputs = candidate, problem.inputs(case, device)
        self._function = candidate.function(problem, case, problem.reference(case, device))

    def launch(self) -> None:
        with self._candidate.running(), torch.no_grad():
            self._function(*self._inputs)
