"""Holding a candidate's outputs against float64, on the values last drawn."""

import torch
from torch import Tensor

from ridgepoint.ops.call import Unclear, Wrong
from ridgepoint.ops.pytorch.comparison import Comparison, element
from ridgepoint.ops.pytorch.deviation import deviation
from ridgepoint.ops.pytorch.outputs import Outputs
from ridgepoint.ops.pytorch.reference import Reference
from ridgepoint.ops.pytorch.tensors import FLOATS
from ridgepoint.ops.pytorch.tolerance import FEW_ELEMENTS

# Zeros are off by 1.
UNRELATED = 0.7
TIE_BREAKER = 2.0**-30
MOSTLY_UNDECIDED = 0.5

Comparisons = dict[int, Comparison]  # by the output's number; integers have none


def compare(reference: Reference, results: Outputs, answers: Outputs) -> Comparisons:
    """Of outputs of the same form. Integers that differ raise at once."""
    comparisons, residuals = {}, reference.residuals(answers)
    for number, (result, answer, residual) in enumerate(zip(results, answers, residuals, strict=True)):
        name = "the output" if len(answers) == 1 else f"output {number + 1}"
        if answer.dtype not in FLOATS:
            _require_equal(reference, answers, number, name, result, residual)
        elif answer.numel() >= FEW_ELEMENTS:
            comparisons[number] = Comparison(name, answer.shape, result, answer, residual)
        elif answer.numel():
            comparisons[number] = Comparison(name, answer.shape, result.clone(), answer.clone(), residual)
    return comparisons


def is_within_rounding(reference: Reference, answers: Outputs, number: int, found: Comparison, declared: float) -> bool:
    """Whether moving the inputs by a few roundings moves the exact output as far. Near a tie, that takes luck."""
    share = min(8 * (declared or reference.rounding), 0.1)
    moved = (reference.residuals(answers, share, seed)[number] for seed in range(3))
    reach = (deviation(found.answer, found.answer, each, found.scale).norm for each in moved)
    return found.found.norm < UNRELATED and any(found.found.norm <= 2 * norm for norm in reach)


def _require_equal(reference: Reference, answers: Outputs, number: int, name: str, got: Tensor, exact: Tensor) -> None:
    """Integers are right or wrong, except where the inputs leave them undecided, as a tie does an argmax."""
    bad = (got != exact) & (got != answers[number])
    if not bad.any():
        return
    missed = int((answers[number] != exact).sum())  # by the reference, through its own rounding
    shake = reference.rounding if missed else TIE_BREAKER
    undecided = torch.zeros_like(bad)
    for seed in range(3):
        for sign in (1, -1):  # whichever way one shake breaks a tie, its opposite breaks it the other
            undecided |= reference.residuals(answers, sign * shake, seed)[number] != exact
    bad &= ~undecided
    if int(bad.sum()) > missed:
        index = int(bad.view(-1).byte().argmax())
        value, wanted = got.view(-1)[index].item(), exact.view(-1)[index].item()
        raise Wrong(f"{element(name, exact.shape, index)} is {value}, not {wanted}")
    if (share := int(undecided.sum()) / undecided.numel()) > MOSTLY_UNDECIDED:
        raise Unclear(f"it differs from the reference where ties leave {name} open, which is {share:.0%} of it")
