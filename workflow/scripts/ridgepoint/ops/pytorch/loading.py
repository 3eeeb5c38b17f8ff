"""What the worker has imported of one operator. The next operator's files take its place."""

import functools
import weakref
from collections.abc import Callable
from pathlib import Path

import torch

from ridgepoint.ops.operator import Work
from ridgepoint.ops.pytorch import switches
from ridgepoint.ops.pytorch.bare import Bare
from ridgepoint.ops.pytorch.candidate import Loaded
from ridgepoint.ops.pytorch.operands import TorchOperands
from ridgepoint.ops.pytorch.placement import placed
from ridgepoint.ops.pytorch.problem import Problem, ProblemFile
from ridgepoint.ops.pytorch.source import BadFile, forget_files
from ridgepoint.ops.pytorch.subjects import Candidate, Case
from ridgepoint.ops.pytorch.work import count

META = torch.device("meta")


class Imported:
    def __init__(self, problem: Problem, device: torch.device, start: switches.Switches = switches.STRICT) -> None:
        self._problem, self._device, self._start = problem, device, start
        self._candidates: dict[Candidate, Loaded] = {}
        self._current: Callable[[], TorchOperands | None] = lambda: None

    def operands(self, case: Case) -> TorchOperands:
        operands = TorchOperands(self._problem, case, self._device, self.load)
        self._current = weakref.ref(operands)
        return operands

    def bare(self, case: Case, candidate: Candidate) -> Bare:
        return Bare(self._problem, case.name, self._device, self.load(candidate))

    def get_ready(self, candidate: Candidate) -> None:
        if operands := self._current():
            operands.get_ready(candidate)

    def load(self, candidate: Candidate) -> Loaded:
        if candidate not in self._candidates:
            # A caller's settings are for the function that it wants timed.
            timed_for_caller = candidate.given or not self._problem.has_reference
            start = self._start if timed_for_caller else switches.STRICT
            self._candidates[candidate] = Loaded(candidate, self._device, start)
        return self._candidates[candidate]


@functools.lru_cache(maxsize=1)
def imported(file: Path, device: str) -> Imported:
    forget_files()
    return Imported(ProblemFile(file, torch.device(device)), torch.device(device))


def count_cases(file: Path, device: str | None) -> dict[str, Case]:
    """On the meta device; or, for a reference that must see values, on `device` if there is one."""
    try:
        problem = ProblemFile(file, META)
        with placed(META):
            return {name: count(problem, name, META) for name in problem.cases}
    except BadFile as error:
        if not device:
            needs_values = "meta" in str(error.__cause__).lower() or isinstance(error.__cause__, NotImplementedError)
            if not needs_values:
                raise
            return _stated_cases(file, error)
    problem = ProblemFile(file, torch.device(device))
    return {name: count(problem, name, torch.device(device)) for name in problem.cases}


def _stated_cases(file: Path, error: BadFile) -> dict[str, Case]:
    problem, cases = ProblemFile(file, META), {}
    for name in problem.cases:
        flops, moved = problem.stated("flops", name), problem.stated("bytes", name)
        if flops is None or moved is None:
            remedy = "Its work depends on values: leave out --work, or define `count_flops` and `count_bytes`"
            raise BadFile(f"{str(error).split('. ')[0]}. {remedy}")
        cases[name] = Case(file, name, Work(flops, moved))
    return cases
