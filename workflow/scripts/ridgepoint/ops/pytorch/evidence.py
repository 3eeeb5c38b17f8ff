"""Holding a candidate's outputs against float64."""

import functools
from collections.abc import Callable

from torch import Tensor

from ridgepoint.ops.pytorch.comparison import Comparison
from ridgepoint.ops.pytorch.deviation import deviation
from ridgepoint.ops.pytorch.integers import require_equal
from ridgepoint.ops.pytorch.outputs import require_same_form
from ridgepoint.ops.pytorch.reference import Reference
from ridgepoint.ops.pytorch.tensors import FLOATS
from ridgepoint.ops.pytorch.tolerance import LEAST

# The error of fewer elements than this is luck, so several draws are judged together.
FEW_ELEMENTS = 64
POOLED_DRAWS = 8
# Zeros are off by 1.
UNRELATED = 0.7

Outputs = list[Tensor]
Comparisons = dict[int, Comparison]  # by the output's number; integers have none


def compare(reference: Reference, results: Outputs, answers: Outputs) -> Comparisons:
    """For the values last drawn. Integers that differ raise at once."""
    require_same_form(results, answers)
    residuals = reference.exact.residuals(reference.inputs.fresh, answers)
    comparisons = {}
    for number, (result, answer, residual) in enumerate(zip(results, answers, residuals, strict=True)):
        name = "the output" if len(answers) == 1 else f"output {number + 1}"
        if answer.dtype not in FLOATS:
            exact_of = functools.partial(shaken, reference, answers, number)
            require_equal(name, result, answer, residual, input_rounding(reference), exact_of)
        elif answer.numel() >= FEW_ELEMENTS:
            comparisons[number] = Comparison(name, answer.shape, result, answer, residual)
        elif answer.numel():
            comparisons[number] = Comparison(name, answer.shape, result.clone(), answer.clone(), residual)
    return comparisons


def pool(reference: Reference, comparisons: Comparisons, again: Callable[[], tuple[Outputs, Outputs]]) -> None:
    small = [number for number, comparison in comparisons.items() if comparison.shape.numel() < FEW_ELEMENTS]
    if not small:
        return
    for number in comparisons.keys() - small:  # the next draw writes over them
        comparisons[number].result = comparisons[number].result.clone()
        comparisons[number].answer = comparisons[number].answer.clone()
    for _ in range(POOLED_DRAWS - 1):
        more = compare(reference, *again())
        for number in more.keys() & small:
            comparisons[number].extend(more[number])


def is_within_rounding(reference: Reference, answers: Outputs, number: int, found: Comparison, declared: float) -> bool:
    """Whether moving the inputs by a few roundings moves the exact output as far. Near a tie, that takes luck."""
    share = min(8 * (declared or input_rounding(reference)), 0.1)
    moved = (shaken(reference, answers, number, share, seed) for seed in range(3))
    reach = (deviation(found.answer, found.answer, each, found.scale).norm for each in moved)
    return found.found.norm < UNRELATED and any(found.found.norm <= 2 * norm for norm in reach)


def shaken(reference: Reference, answers: Outputs, number: int, share: float, seed: int = 0) -> Tensor:
    return reference.exact.residuals(reference.inputs.fresh, answers, share, seed)[number]


def input_rounding(reference: Reference) -> float:
    return max((LEAST.get(tensor.dtype, 0) for tensor in reference.tensors), default=0)
