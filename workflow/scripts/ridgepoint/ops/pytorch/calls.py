"""One candidate on one case: the steps of a sample, with the forward or the backward pass as the one that is timed."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ridgepoint.ops.call import Call, Imprecise, Judgement, Tampered, Unclear, Wrong
from ridgepoint.ops.pytorch.arguments import Function
from ridgepoint.ops.pytorch.candidate import LoadedCandidate
from ridgepoint.ops.pytorch.judge import Judge, Verdict
from ridgepoint.ops.pytorch.outputs import GRADIENT, Forward, Outputs, require_same_form, without_gradients
from ridgepoint.ops.pytorch.problem import UPSTREAM, Problem
from ridgepoint.ops.pytorch.reference import TorchReference
from ridgepoint.ops.pytorch.tensors import bits, identical, packed, span
from ridgepoint.ops.pytorch.weights import Weights

# A candidate may take its output from the allocator after a temporary of the same size.
SPOILED_COPIES = 2
RENAME = "give its parameters and buffers the reference's names"

Form = tuple[torch.Size, torch.dtype, torch.device]


class Copies:
    """Of one pass's outputs, as they stood when it ended."""

    def __init__(self) -> None:
        self._forms: dict[str, Form] = {}  # of the last ones
        self._held: Outputs = {}

    def reserve(self) -> None:
        """Before the hold, since allocating may wait for the device."""

        def allocate() -> Outputs:
            return {n: torch.empty(shape, dtype=dtype, device=at) for n, (shape, dtype, at) in self._forms.items()}

        if not self._held:
            self._held = allocate()
            # These are the blocks that the allocator hands out next, and may hold the reference's last answer.
            for block in [block for _ in range(SPOILED_COPIES) for block in allocate().values()]:
                bits(span(block)).fill_(-1)  # NaN in every float

    def capture(self, outputs: Outputs) -> None:
        if _forms(outputs) == _forms(self._held):
            for name, output in outputs.items():
                self._held[name].copy_(output.detach())
        else:
            self._held = {name: packed(output) for name, output in outputs.items()}

    def take(self) -> Outputs:
        held, self._held = self._held, {}
        self._forms = _forms(held)
        return held


class ForwardCall(Call):
    """Raises Rejected if it fails its examination. With a reason in place of a judge, only the reference passes."""

    def __init__(
        self,
        problem: Problem,
        reference: TorchReference,
        candidate: LoadedCandidate,
        function: Function,
        judge: Judge | str,
    ) -> None:
        self._problem, self._reference, self._inputs = problem, reference, reference.inputs
        self._candidate, self._function, self._effects = candidate, function, reference.effects
        self._judge = None if isinstance(judge, str) else judge
        self._outputs, self._gradients = Copies(), Copies()
        self._call: Forward | None = None
        self._upstream: Outputs = {}
        self._returned: Outputs = {}
        self.weights = reference.weights if candidate.is_reference else self._own_weights()
        if isinstance(judge, str):
            if not candidate.is_reference:
                self._require_its_form()
                raise Unclear(judge)
            verdict = Verdict(Judgement(math.nan, verdict="unclear", note=judge), {})
        else:
            verdict = judge.own if candidate.is_reference else self._examined(judge)
        self._inputs.end_variation()
        self._verdict = replace(verdict, judgement=replace(verdict.judgement, peak_bytes=self._peak_bytes()))
        self.arithmetic = candidate.claims.arithmetic(self._inputs.fresh.tensors().values())

    def draw(self) -> None:
        self._inputs.draw()
        self._outputs.reserve()

    def load(self) -> None:
        self._inputs.load()
        self.weights.reset()
        self._outputs.reserve()

    def launch(self) -> None:
        self._call = None
        with self._candidate.running(leave=False):
            if self._problem.has_reference or self._effects.gradients:
                self._call = Forward(self._function, self._inputs.live, self.weights, self._effects, convert=True)
            else:
                self._inputs.live.passed_to(self._function)

    def capture(self) -> None:
        try:
            self._outputs.capture(self._call.outputs if self._call else {})
        finally:
            self._candidate.leave()

    def judge(self) -> Judgement:
        self._run_backward()
        return self.confirm()

    def confirm(self) -> Judgement:
        results = self._results()
        if self._judge:
            self._judge.confirm(results, self._verdict)
        return self._verdict.judgement

    def prepare_backward(self) -> None:
        """It sees the upstream gradients only after its forward pass."""
        assert self._call
        outputs = self._call.outputs
        if any(name not in outputs or not outputs[name].is_floating_point() for name in self._effects.differentiable):
            require_same_form(outputs, without_gradients(self._reference.answers()))
        self._upstream = {name: self._upstream_of(name, outputs[name]).clone() for name in self._effects.differentiable}
        self._gradients.reserve()

    def launch_backward(self) -> None:
        assert self._call
        with self._candidate.running(leave=False):
            self._returned = self._call.backward(self._upstream)

    def capture_backward(self) -> None:
        try:
            self._gradients.capture(self._returned)
        finally:
            self._candidate.leave()

    def run_forward(self) -> None:
        self.load()
        self.launch()
        self.capture()
        self._synchronize()

    def _run_backward(self) -> None:
        if self._effects.gradients:
            self.prepare_backward()
            self.launch_backward()
            self.capture_backward()
            self._synchronize()

    def _run(self) -> Outputs:
        self.run_forward()
        self._run_backward()
        return self._results()

    def _results(self) -> Outputs:
        results, upstream = self._outputs.take() | self._gradients.take(), self._upstream
        self._call, self._returned, self._upstream = None, {}, {}
        if self._problem.has_reference:
            named = [f"({name})" for name in self._problem.may_destroy]
            destroyable = [path for path in self._inputs.fresh.leaves() if any(name in path for name in named)]
            self._inputs.require_unchanged(but={*self._effects.changed, *destroyable})
            for name, used in upstream.items() if UPSTREAM not in self._problem.may_destroy else ():
                if not identical(used, self._upstream_of(name, used)):
                    raise Wrong(f"it changed {GRADIENT}{name}; a problem can list `{UPSTREAM}` in `MAY_DESTROY`")
        return results

    def _upstream_of(self, name: str, output: Tensor) -> Tensor:
        return self._inputs.upstream(name, output.detach())

    def _own_weights(self) -> Weights:
        weights = Weights(self._function)
        self._reference.cleanup.callback(weights.restore)
        weights.follow(self._reference.weights)
        for name in (name for name in (*self._effects.state, *self._trained) if name not in weights.slots):
            if weights.unmatched:
                raise Unclear(f"which of its tensors is {name} is not known; {RENAME}")
            needed = "updates" if name in self._effects.state else "has a gradient for"
            raise Wrong(f"it has no {name}, which the reference {needed}")
        return weights

    @property
    def _trained(self) -> list[str]:
        return [name for name in self._effects.gradients if name in self._reference.weights.slots]

    def _examined(self, judge: Judge) -> Verdict:
        theirs = self._reference.weights
        try:
            verdict = judge.examine(self._run, self._candidate.claims)
            self.weights.require_unchanged(theirs)
            if self._trained:
                with theirs.after_a_step(self._trained, self.weights):
                    judge.confirm_anew(self._run, verdict, "once its weights have been updated")
            return verdict
        except (Wrong, Imprecise) as rejection:
            if not self.weights.unmatched or isinstance(rejection, Tampered):
                raise
        with theirs.as_built(self.weights):
            judge.examine(self._run, self._candidate.claims)
        raise Unclear(f"it is right with the initial weights, but {self.weights.unmatched}, to try others; {RENAME}")

    def _require_its_form(self) -> None:
        """A crash or another shape is wrong whatever the values prove, unless the reference's shapes change too."""
        self._inputs.draw()
        results = self._run()
        answers, again = self._reference.answers(), self._reference.answers()
        if _forms(answers) == _forms(again):
            require_same_form(results, answers)

    def _peak_bytes(self) -> int | None:
        """Of what torch's allocator hands out, in both passes together."""
        if self._reference.device.type != "cuda":
            return None
        self.load()
        torch.cuda.reset_peak_memory_stats()
        start = torch.cuda.memory_allocated()
        self.launch()
        peak, held = torch.cuda.max_memory_allocated() - start, torch.cuda.memory_allocated()
        self.capture()
        if self._effects.gradients:
            self.prepare_backward()
            start += torch.cuda.memory_allocated() - held  # our own copies
            torch.cuda.reset_peak_memory_stats()
            self.launch_backward()
            peak = max(peak, torch.cuda.max_memory_allocated() - start)
            self.capture_backward()
        self._results()
        return peak

    def _synchronize(self) -> None:
        if self._reference.device.type == "cuda":
            torch.cuda.synchronize()


class BackwardCall(Call):
    """The forward pass runs before the sample."""

    def __init__(self, forward: ForwardCall) -> None:
        self._forward, self.arithmetic, self._is_ready = forward, forward.arithmetic, False

    def draw(self) -> None:
        self._forward.draw()
        self._is_ready = False
        self.load()

    def load(self) -> None:
        if not self._is_ready:
            self._forward.run_forward()
            self._forward.prepare_backward()
            self._is_ready = True

    def launch(self) -> None:
        self._is_ready = False
        self._forward.launch_backward()

    def capture(self) -> None:
        self._forward.capture_backward()

    def judge(self) -> Judgement:
        return self._forward.confirm()


def _forms(outputs: Outputs) -> dict[str, Form]:
    return {name: (each.shape, each.dtype, each.device) for name, each in outputs.items()}
