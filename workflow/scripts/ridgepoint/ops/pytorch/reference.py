"""The reference on one case, and whether anything can be judged by it."""

import functools

import torch
from torch import Tensor

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.pytorch.against_reference import is_near
from ridgepoint.ops.pytorch.float64 import Float64Reference
from ridgepoint.ops.pytorch.fresh_inputs import Inputs
from ridgepoint.ops.pytorch.outputs import call_for_outputs
from ridgepoint.ops.pytorch.problem import Problem
from ridgepoint.ops.pytorch.source import BadFile, blamed, place
from ridgepoint.ops.pytorch.subjects import Case
from ridgepoint.ops.pytorch.tensors import FLOATS, duplicate, identical, packed, pieces, tensors_in
from ridgepoint.ops.pytorch.tolerance import LEAST, WORST_MULTIPLE, Tolerance
from ridgepoint.ops.pytorch.variations import SCALED, SIGNED, Variation

# A few outputs, such as one index, may repeat by chance.
DRAWS_TO_CHANGE = 8
# Sums that are gathered by atomics differ between calls, by far less than this many roundings.
REPEAT_MULTIPLE = 1000


class Reference:
    def __init__(self, problem: Problem, case: Case) -> None:
        self._file, self.device, self._may_vary = problem.file, problem.device, case.may_vary
        self.function = problem.reference(case.name)
        self.inputs = Inputs(functools.partial(problem.inputs, case.name), self.device)
        self.changed: list[int] = []  # the input tensors that it writes to
        self.inputs.draw()
        self.inputs.load()
        if problem.has_reference:
            self.changed = self._find_changed()

    @property
    def tensors(self) -> list[Tensor]:
        return tensors_in(self.inputs.fresh)

    @property
    def rounding(self) -> float:
        """Of its inputs."""
        return max((LEAST.get(tensor.dtype, 0) for tensor in self.tensors), default=0)

    @functools.cached_property
    def _float64(self) -> Float64Reference:
        return Float64Reference(self.function, self.changed, self.device)

    def answers(self) -> list[Tensor]:
        """For the values last drawn."""
        inputs = duplicate(self.inputs.fresh) if self.changed else self.inputs.fresh
        return [each.detach().contiguous() for each in self._call(inputs)]

    def residuals(self, answers: list[Tensor], shake: float = 0.0, seed: int = 0) -> list[Tensor]:
        return self._float64.residuals(self.inputs.fresh, answers, shake, seed)

    def doubt(self) -> str:
        """Why its answers prove nothing, if so."""
        first, state = [packed(answer) for answer in self.answers()], self._random_state()
        if not any(answer.numel() for answer in first):
            return "the reference returns nothing, and changes no input"
        again = self.answers()
        if not torch.equal(state, self._random_state()) and not _alike(again, first, 0):
            return "the reference is random, as dropout is outside `eval()`"
        if not _alike(again, first, REPEAT_MULTIPLE):
            return "the reference gives another answer for the same inputs: it is random, or keeps a state"
        del again
        for draw in range(DRAWS_TO_CHANGE):
            self.inputs.shuffled = draw >= DRAWS_TO_CHANGE / 2
            self.inputs.draw()
            if not _alike(self.answers(), first, 1):
                return ""
        self.inputs.shuffled = False
        if not all(map(_finite, first)):
            return "the reference's output is NaN or infinite, whatever its inputs"
        return "the reference's output ignores its inputs" + ("" if any(map(torch.any, first)) else ": it is all zeros")

    @functools.cached_property
    def variations(self) -> list[Variation]:
        """Those on which it stays as finite as it is on its own inputs."""
        if not (self._may_vary and self.inputs.variable):
            return []
        self.inputs.draw()
        finite = [_finite(answer) for answer in self.answers()]

        def usable(variation: Variation) -> bool:
            self.inputs.draw(variation)
            try:
                pairs = zip(finite, self.answers(), strict=True)
                return all(_finite(now) if was else not now.isnan().any() for was, now in pairs)
            except BadFile:
                return False

        singly = [Variation(f"with both signs in input {n + 1}", True, only=n) for n in self.inputs.variable]
        signed = [SIGNED] if usable(SIGNED) else filter(usable, singly if len(singly) > 1 else [])
        return [*signed, *filter(usable, SCALED)]

    def _find_changed(self) -> list[int]:
        """A write may leave these values as they were, and a kernel's write leaves torch's count of them."""
        live, fresh = tensors_in(self.inputs.live), tensors_in(self.inputs.fresh)
        versions = [tensor._version for tensor in live]
        self._call(self.inputs.live)
        return [n for n, now in enumerate(live) if now._version != versions[n] or not identical(now, fresh[n])]

    def _call(self, inputs: list[object]) -> list[Tensor]:
        try:
            with blamed(self._file, self.function):
                return call_for_outputs(self.function, inputs, self.changed, self.device)
        except Wrong as wrong:
            raise BadFile(place(self._file, self.function) + str(wrong).replace("it", "the reference", 1)) from wrong

    def _random_state(self) -> Tensor:
        on_card = [torch.cuda.get_rng_state()] if self.device.type == "cuda" else []
        return torch.cat([torch.get_rng_state(), *on_card])


def _alike(these: list[Tensor], those: list[Tensor], roundings: int) -> bool:
    def tolerance(dtype: torch.dtype) -> Tolerance:
        limit = min(roundings * LEAST[dtype], 0.02)
        return Tolerance(limit, WORST_MULTIPLE * limit)

    return is_near(these, those, tolerance)


def _finite(answer: Tensor) -> bool:
    return answer.dtype not in FLOATS or all(values.isfinite().all() for values in pieces(answer))
