"""One output of a candidate, beside the reference's and the exact one."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ridgepoint.ops.call import Imprecise, Wrong
from ridgepoint.ops.pytorch.deviation import Deviation, Scale, deviation, element_errors
from ridgepoint.ops.pytorch.tensors import PIECE
from ridgepoint.ops.pytorch.tolerance import Tolerance, bits_kept


@dataclass
class Comparison:
    name: str
    shape: torch.Size
    result: Tensor  # for a small output, these three hold several draws in a row
    answer: Tensor
    residual: Tensor

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.answer, self.residual)

    @cached_property
    def own(self) -> Deviation:
        """The reference's."""
        return deviation(self.answer, self.answer, self.residual, self.scale)

    @cached_property
    def found(self) -> Deviation:
        if self.result is self.answer:
            return self.own
        return deviation(self.result, self.answer, self.residual, self.scale)

    def extend(self, other: "Comparison") -> None:
        self.result, self.answer, self.residual = (
            torch.cat([getattr(each, name).view(-1) for each in (self, other)])
            for name in ("result", "answer", "residual")
        )

    def precision(self) -> str:
        own_bits = min(bits_kept(self.own), 1 - math.log2(torch.finfo(self.answer.dtype).eps))
        return (
            f"it keeps {bits_kept(self.found):.0f} bits, and the reference {own_bits:.0f}: "
            f"{self.name} has an error of {self.found.norm:.2g}, against {self.own.norm:.2g}"
        )

    def rejection(self, tolerance: Tolerance) -> Imprecise | Wrong:
        gross, found = tolerance.gross, self.found
        # Lost bits are lost everywhere. A few elements far out, among right ones, are a fault.
        spread = found.worst <= 50 * found.norm * max(1, self.own.worst / tolerance.norm)
        if gross.admits(found) and (spread or found.worst <= 8 * tolerance.worst):
            return Imprecise(self.precision())
        return self.first_bad(tolerance.worst if found.worst > tolerance.worst else found.worst / 2)

    def first_bad(self, limit: float) -> Wrong:
        errors = element_errors(self.result, self.answer, self.residual, self.scale)
        beyond = enumerate(relative >= limit for _, relative in errors)
        index = next((number * PIECE + int(piece.byte().argmax()) for number, piece in beyond if piece.any()), 0)
        got, exact = (float(each.view(-1)[index]) for each in (self.result, self.answer))
        exact += float(self.residual.view(-1)[index])
        where = element(self.name, self.shape, index)
        if math.isnan(got):
            return Wrong(f"{where} is NaN or was never written; it should be {exact:.8g}")
        return Wrong(f"{where} is {got:.8g}, not {exact:.8g}")


def element(name: str, shape: torch.Size, index: int) -> str:
    place = ", ".join(map(str, np.unravel_index(index % shape.numel(), shape)))
    return f"{name}{' at ' * name[-1].isdigit()}[{place}]" if shape else name
