"""A result that is near enough to the reference's own answer needs no float64."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ridgepoint.ops.pytorch.deviation import Scale, deviation
from ridgepoint.ops.pytorch.outputs import Outputs
from ridgepoint.ops.pytorch.tensors import FLOATS, identical
from ridgepoint.ops.pytorch.tolerance import FEW_ELEMENTS, Tolerance


@dataclass(frozen=True)
class Standard:
    """What one output is held to from call to call."""

    tolerance: Tolerance
    scale: Scale


def meets(results: Outputs, answers: Outputs, standards: dict[int, Standard]) -> bool:
    for number, result, answer in _differing(results, answers):
        if number not in standards:
            return False
        scale, tolerance = standards[number].scale, standards[number].tolerance
        if answer.numel() < FEW_ELEMENTS:  # their norm is luck, and so is their own size
            tolerance = Tolerance(tolerance.worst, tolerance.worst)
        else:
            rms = Scale.of(answer).rms
            scale = Scale(rms, min(rms, scale.typical))
        if not tolerance.admits(deviation(result, answer, None, scale)):
            return False
    return True


def is_near(results: Outputs, answers: Outputs, tolerance: Callable[[torch.dtype], Tolerance]) -> bool:
    return [each.shape for each in results] == [each.shape for each in answers] and all(
        result.dtype in FLOATS and tolerance(result.dtype).admits(deviation(result, answer, None, Scale.of(answer)))
        for _, result, answer in _differing(results, answers)
    )


def _differing(results: Outputs, answers: Outputs) -> list[tuple[int, Tensor, Tensor]]:
    pairs = enumerate(zip(results, answers, strict=True))
    return [(n, result, answer) for n, (result, answer) in pairs if answer.numel() and not identical(result, answer)]
