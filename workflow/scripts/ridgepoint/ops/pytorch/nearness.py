"""A result that is near enough to the reference's own answer needs no float64."""

from dataclasses import dataclass

from torch import Tensor

from ridgepoint.ops.pytorch.deviation import Deviation, Scale, deviation
from ridgepoint.ops.pytorch.evidence import FEW_ELEMENTS, Outputs
from ridgepoint.ops.pytorch.tensors import FLOATS, identical
from ridgepoint.ops.pytorch.tolerance import Tolerance

NO_ERROR = Deviation(0, 0)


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


def is_near(results: Outputs, answers: Outputs, terms: int, roughly: bool = False) -> bool:
    """Within what even an exact reference would allow."""
    for _, result, answer in _differing(results, answers):
        if answer.dtype not in FLOATS:
            return False
        found = deviation(result, answer, None, Scale.of(answer))
        tolerance = Tolerance.beside(NO_ERROR, answer.dtype, terms)
        if not (found.norm <= tolerance.gross.norm if roughly else tolerance.admits(found)):
            return False
    return True


def _differing(results: Outputs, answers: Outputs) -> list[tuple[int, Tensor, Tensor]]:
    pairs = enumerate(zip(results, answers, strict=True))
    return [
        (number, result, answer)
        for number, (result, answer) in pairs
        if answer.numel() and not identical(result, answer)
    ]
