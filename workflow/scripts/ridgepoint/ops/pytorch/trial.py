"""One candidate on one case."""

import torch
from torch import Tensor

from ridgepoint.ops.call import Call, Judgement
from ridgepoint.ops.pytorch.candidate import Loaded
from ridgepoint.ops.pytorch.judge import Judge, Verdict
from ridgepoint.ops.pytorch.outputs import call_for_outputs
from ridgepoint.ops.pytorch.problem import Function
from ridgepoint.ops.pytorch.reference import Reference
from ridgepoint.ops.pytorch.tensors import packed, spoil
from ridgepoint.ops.pytorch.tolerance import declared_error

# A candidate may take its output from the allocator after a temporary of the same size.
SPOILED_COPIES = 2


class Trial(Call):
    """Until `examine` or `trust`, it is only launched, and nothing is asked of its outputs."""

    def __init__(self, reference: Reference, candidate: Loaded, function: Function) -> None:
        self._reference, self._inputs, self._device = reference, reference.inputs, reference.device
        self._candidate, self._function = candidate, function
        self._judge: Judge | None = None
        self._returned: list[Tensor] = []
        self._captured: list[Tensor] = []
        self._sizes: list[int] = []
        self.verdict = Verdict(Judgement(0.0), {})

    def examine(self, judge: Judge) -> None:
        self._judge, claims = judge, self._candidate.claims
        declared = declared_error(claims.bits) if claims.bits and claims.bits < 24 else 0.0
        self.verdict = judge.examine(self._run, declared, in_range=claims.accuracy not in ("fp16", "fp8"))

    def trust(self, judge: Judge) -> None:
        """For the reference itself."""
        self._judge, self.verdict = judge, judge.own

    def draw(self) -> None:
        self._inputs.draw()

    def load(self) -> None:
        self._inputs.load()
        # These are the blocks that the allocator hands out next, and may hold the reference's last answer.
        blocks = [torch.empty(size, dtype=torch.uint8, device=self._device) for size in self._sizes]
        for block in blocks:
            spoil(block)

    def launch(self) -> None:
        with self._candidate.running():
            self._returned = self._call()

    def capture(self) -> None:
        self._captured = [packed(output) for output in self._returned]

    def judge(self) -> Judgement:
        if self._judge:
            self._judge.confirm(self._results(), self.verdict)
        return self.verdict.judgement

    def _call(self) -> list[Tensor]:
        if self._judge:
            return call_for_outputs(self._function, self._inputs.live, self._reference.changed, self._device)
        self._function(*self._inputs.live)
        return []

    def _run(self) -> list[Tensor]:
        self.load()
        self.launch()
        self.capture()
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        return self._results()

    def _results(self) -> list[Tensor]:
        results, self._returned, self._captured = self._captured, [], []
        self._sizes = [result.nbytes for result in results for _ in range(SPOILED_COPIES)]
        self._inputs.require_unchanged(but=self._reference.changed)
        return results
