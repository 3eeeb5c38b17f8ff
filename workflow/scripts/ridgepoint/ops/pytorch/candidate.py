"""Turning a candidate's file into a function for one case."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import torch

from ridgepoint.ops.call import Declined, Failed, Rejected, Unclear
from ridgepoint.ops.pytorch import switches
from ridgepoint.ops.pytorch.claims import Claims
from ridgepoint.ops.pytorch.isolation import Isolation
from ridgepoint.ops.pytorch.problem import Function, GivenProblem, Problem
from ridgepoint.ops.pytorch.source import BadFile, cause, import_file, place
from ridgepoint.ops.pytorch.subjects import COMPILED, EAGER, Candidate

ENTRIES = ("ModelNew", "forward", "Model", "reference")
GPU_WORDS = re.compile(r"cuda|triton|cupy|nvidia|nvcc|\bgpu\b|active drivers|no viable backend", re.I)


class Loaded:
    """A candidate whose file has been imported."""

    def __init__(self, candidate: Candidate, problem: Problem) -> None:
        # A caller's settings are for the function that it wants timed.
        timed_for_caller = candidate.given or not problem.has_reference
        self.is_reference = candidate == EAGER
        self.isolation = Isolation(problem.callers_switches if timed_for_caller else switches.STRICT)
        self._candidate, self._problem, self._entry = candidate, problem, candidate.given
        with self.running():
            module = import_file(candidate.file) if candidate.file else None
            self._entry = _entry(candidate, module) if module else self._entry
            self.claims = Claims.of(candidate, self._entry, module)

    def function(self, case: str, reference: Function) -> Function:
        with self.running():
            if self._candidate == COMPILED:
                torch.compiler.reset()  # or a few cases would use up its recompilations, and leave it eager
                return torch.compile(copy.deepcopy(reference), dynamic=False)
            if self._entry is None:
                return reference
            if isinstance(self._problem, GivenProblem):
                return self._entry
            function = self._problem.build(self._entry, case)
            _share_weights(function, reference)
            return function

    @contextmanager
    def running(self, leave: bool = True) -> Iterator[None]:
        """Around any of its code. Without `leave`, the caller does that, once its time no longer counts."""
        self.isolation.enter()
        try:
            yield
        except (Exception, SystemExit) as error:
            self.isolation.leave()
            if self._problem.device.type == "cuda":
                torch.cuda.synchronize()  # raises if the context is lost, which ends the worker
            failure = self._rejection(error)
            failure.taints = False
            if failure is error:
                raise
            raise failure from error
        if leave:
            self.isolation.leave()

    def _rejection(self, error: BaseException) -> Rejected:
        if isinstance(error, Rejected):
            return error
        if isinstance(error, BadFile):
            message, error = str(error), error.__cause__ or error
        else:
            message = place(self._candidate.file, self._entry, error) + cause(error)
        plain_slip = isinstance(error, BadFile | SyntaxError | NameError)
        if self._problem.device.type == "cpu" and not plain_slip and GPU_WORDS.search(str(error)[:400]):
            return Unclear(f"it needs a GPU ({cause(error).split('. ')[0]})")
        if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in message:
            return Unclear(f"out of memory: {message.split('. GPU')[0]}")
        if type(error) is NotImplementedError and "not implemented for" not in str(error):
            return Declined(f"it declines this case: {error}".removesuffix(": "))
        return Failed(message)


def _entry(candidate: Candidate, module: ModuleType) -> Function:
    names = (candidate.function,) if candidate.function else ENTRIES
    if found := next((getattr(module, name) for name in names if callable(getattr(module, name, None))), None):
        return found
    wanted = f"`{candidate.function}`" if candidate.function else "function `forward`, and no class `ModelNew`"
    raise BadFile(f"{place(candidate.file)}defines no {wanted}; FILE.py:NAME takes another function")


def _share_weights(function: Function, reference: Function) -> None:
    """One seed gives the same weights only to layers that are made in the same order and way."""
    if isinstance(function, torch.nn.Module) and isinstance(reference, torch.nn.Module) and function is not reference:
        ours, theirs = (
            {name: (each.shape, each.dtype) for name, each in module.state_dict().items()}
            for module in (function, reference)
        )
        if ours == theirs:
            function.load_state_dict(reference.state_dict())
