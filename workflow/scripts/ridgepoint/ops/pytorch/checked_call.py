"""One candidate on one case."""

import math

import torch
from torch import Tensor

from ridgepoint.ops.call import Call, Judgement
from ridgepoint.ops.pytorch.candidate import Loaded
from ridgepoint.ops.pytorch.judge import Judge, Verdict
from ridgepoint.ops.pytorch.outputs import call_for_outputs
from ridgepoint.ops.pytorch.problem import Function
from ridgepoint.ops.pytorch.reference import Reference
from ridgepoint.ops.pytorch.tensors import packed, spoil

# A candidate may take its output from the allocator after a temporary of the same size.
SPOILED_COPIES = 2

Form = tuple[torch.Size, torch.dtype, torch.device]


class CheckedCall(Call):
    """Raises Rejected if it fails its examination. With a reason in place of a judge, it is only launched."""

    def __init__(self, reference: Reference, candidate: Loaded, function: Function, judge: Judge | str) -> None:
        self._reference, self._inputs, self._device = reference, reference.inputs, reference.device
        self._candidate, self.function = candidate, function
        self._returned: list[Tensor] = []
        self._captured: list[Tensor] = []
        self._forms: list[Form] = []  # of its last outputs
        self._judge = None if isinstance(judge, str) else judge
        if isinstance(judge, str):
            self._verdict = Verdict(Judgement(math.nan, verdict="unclear", note=judge), {})
        else:
            self._verdict = judge.own if candidate.is_reference else judge.examine(self._run, candidate.claims)
        self.arithmetic = candidate.claims.arithmetic(reference.tensors)

    def draw(self) -> None:
        self._inputs.draw()
        self._reserve()

    def load(self) -> None:
        self._inputs.load()
        if not self._captured:
            self._reserve()

    def launch(self) -> None:
        with self._candidate.running(leave=False):
            self._returned = self._call()

    def capture(self) -> None:
        try:
            if list(map(_form, self._returned)) == self._forms:
                for copy, output in zip(self._captured, self._returned, strict=True):
                    copy.copy_(output.detach())
            else:
                self._captured = list(map(packed, self._returned))
        finally:
            self._candidate.isolation.leave()

    def judge(self) -> Judgement:
        if self._judge:
            self._judge.confirm(self._results(), self._verdict)
        return self._verdict.judgement

    def _reserve(self) -> None:
        """Before the hold, since allocating may wait for the device."""

        def allocate() -> list[Tensor]:
            return [torch.empty(shape, dtype=dtype, device=device) for shape, dtype, device in self._forms]

        self._captured = allocate()
        # These are the blocks that the allocator hands out next, and may hold the reference's last answer.
        for block in [block for _ in range(SPOILED_COPIES) for block in allocate()]:
            spoil(block)

    def _call(self) -> list[Tensor]:
        if self._judge:
            return call_for_outputs(self.function, self._inputs.live, self._reference.changed, self._device)
        self.function(*self._inputs.live)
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
        self._forms = list(map(_form, results))
        self._inputs.require_unchanged(but=self._reference.changed)
        return results


def _form(tensor: Tensor) -> Form:
    return tensor.shape, tensor.dtype, tensor.device
