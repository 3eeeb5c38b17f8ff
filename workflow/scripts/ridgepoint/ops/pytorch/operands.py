"""What the worker holds of one operator: its imported files, and one case with the candidates examined on it."""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
import torch

from ridgepoint.ops.call import Call, Failed, Launch, Rejected, Tampered, Unclear
from ridgepoint.ops.pytorch.calls import BackwardCall, ForwardCall
from ridgepoint.ops.pytorch.candidate import LoadedCandidate
from ridgepoint.ops.pytorch.isolation import STRICT, apply_switches
from ridgepoint.ops.pytorch.judge import Judge
from ridgepoint.ops.pytorch.problem import Problem, ProblemFile
from ridgepoint.ops.pytorch.reference import TorchReference
from ridgepoint.ops.pytorch.source import BadFile, forget_files
from ridgepoint.ops.pytorch.specs import COMPILED, EAGER, TorchCandidate, TorchCase
from ridgepoint.ops.pytorch.tensors import bits, span
from ridgepoint.work import Work

# Two copies of the inputs, a result, its copy, the answer, its residual, and the reference's temporaries.
MEMORY_MULTIPLE = 6
LEFT_OVER_BYTES = 1 << 28
# With no candidate to judge, a CPU spends no minutes on a reference larger than this.
IDLE_HOST_LIMIT = Work(flops=10**10, bytes=1 << 26)
HOST_LIMIT = Work(flops=3 * 10**11, bytes=1 << 30)


class ImportedOperator:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._load = functools.cache(functools.partial(LoadedCandidate, problem=problem))
        self._current: TorchOperands | None = None

    def operands(self, case: TorchCase) -> "TorchOperands | BackwardOperands":
        """A backward pass shares the examination of the case before it."""
        if not (case.backward_of and self._current and self._current.source == case.source):
            self.close()
            self._current = TorchOperands(self._problem, case, self._load)
        return BackwardOperands(self._current) if case.backward_of else self._current

    def get_ready(self, candidate: TorchCandidate) -> None:
        if self._current:
            self._current.get_ready(candidate)

    def bare(self, case: TorchCase, candidate: TorchCandidate) -> Launch:
        return Bare(self._problem, case.name, self._load(candidate))

    def close(self) -> None:
        if self._current:
            self._current.cleanup.close()
        self._current = None


@functools.lru_cache(maxsize=1)
def imported(file: Path, device: str, log: Path | None) -> ImportedOperator:
    """The next operator's files take its place."""
    forget_files()
    return ImportedOperator(ProblemFile(file, torch.device(device), log))


class Bare(Launch):
    """A call for a profiler to watch, and nothing else: it inspects every loaded module, and saves all memory."""

    def __init__(self, problem: Problem, case: str, candidate: LoadedCandidate) -> None:
        torch.cuda.empty_cache()
        self._candidate, self._inputs = candidate, problem.inputs(case, gradients=False)
        self._function = candidate.function(case, problem.reference(case))

    def launch(self) -> None:
        with self._candidate.running(), torch.no_grad():
            self._inputs.passed_to(self._function)


class TorchOperands:
    def __init__(self, problem: Problem, case: TorchCase, load: Callable[[TorchCandidate], LoadedCandidate]) -> None:
        self._problem, self._case, self._device, self._load = problem, case, problem.device, load
        self.source, self.cleanup = case.source, ExitStack()  # which gives a caller's weights back
        self._calls: dict[TorchCandidate, ForwardCall] = {}
        if self._device.type == "cuda":
            if torch.cuda.memory_allocated() > LEFT_OVER_BYTES:  # a collection takes up to half a second
                gc.collect()
            torch.cuda.empty_cache()
            # torch orders attention's back ends on first use, which must not look like a candidate's doing.
            query = torch.empty(1, 1, 8, 64, dtype=torch.float16, device=self._device)
            torch._fused_sdp_choice(query, query, query)
        torch.set_grad_enabled(problem.grad_mode)
        apply_switches(STRICT)

    def get_ready(self, candidate: TorchCandidate) -> None:
        """The slow steps that are no fault of the candidate's, and so must not count as its hang."""
        self._load(candidate)
        idle = candidate == EAGER and self._device.type == "cpu" and self._problem.file and "_judge" not in vars(self)
        if idle and not self._is_under(IDLE_HOST_LIMIT):
            raise Unclear("not run: there is no GPU, and no candidate that runs on a CPU")
        with self._explained():
            _ = self._judge
        if candidate == COMPILED:
            self.bind(candidate)

    def bind(self, candidate: TorchCandidate) -> ForwardCall:
        if candidate not in self._calls:
            with self._explained():
                self._calls[candidate] = self._examined(candidate)
        self._reference.inputs.end_variation()
        return self._calls[candidate]

    @cached_property
    def _reference(self) -> TorchReference:
        if self._device.type == "cpu" and not self._is_under(HOST_LIMIT):
            raise Unclear("it needs a GPU: a CPU checks up to 1 GiB and 300 GFLOP")
        if self._device.type == "cpu" and MEMORY_MULTIPLE * self._case.work.bytes > psutil.virtual_memory().available:
            raise self._too_large()
        return TorchReference(self._problem, self._case, self.cleanup)

    @cached_property
    def _judge(self) -> Judge | str:
        """Or why there can be none."""
        reference = self._reference
        if not self._problem.has_reference:
            return "no reference was given"
        try:
            return Judge(reference, self._case)
        except Unclear as unclear:
            return str(unclear)

    def _examined(self, candidate: TorchCandidate) -> ForwardCall:
        loaded, reference, judge = self._load(candidate), self._reference, self._judge
        weights = self._fingerprint()
        try:
            function = loaded.function(self.source, reference.function)
            return ForwardCall(self._problem, reference, loaded, function, judge)
        except Rejected as rejection:
            # Inputs are drawn anew, so a stray write outlasts it only in a weight. A new worker costs seconds.
            rejection.taints = isinstance(rejection, Tampered) or self._fingerprint() != weights
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise self._too_large() from None
        except BadFile as error:
            if isinstance(error.__cause__, torch.OutOfMemoryError):
                raise self._too_large() from None
            raise Failed(str(error)) from None

    def _is_under(self, limit: Work) -> bool:
        return self._case.work.bytes <= limit.bytes and self._case.work.flops <= limit.flops

    def _fingerprint(self) -> list[int]:
        sums = []
        for weights in (self._reference.weights, *(call.weights for call in self._calls.values())):
            weights.reset()
            sums += [int(bits(span(each)).sum()) for each in weights.tensors().values()]
        return sums

    def _too_large(self) -> Unclear:
        where = "the GPU's" if self._device.type == "cuda" else "this machine's"
        return Unclear(
            f"out of memory: checking {self._case.work.bytes / 1e9:.3g} GB of tensors does not fit in {where}"
        )


@dataclass(frozen=True)
class BackwardOperands:
    forward: TorchOperands

    def bind(self, candidate: TorchCandidate) -> Call:
        return BackwardCall(self.forward.bind(candidate))
