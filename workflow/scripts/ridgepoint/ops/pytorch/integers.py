"""Integer outputs are right or wrong, except where the inputs leave them undecided, as a tie does an argmax."""

from collections.abc import Callable

import torch
from torch import Tensor

from ridgepoint.ops.call import Unclear, Wrong
from ridgepoint.ops.pytorch.comparison import element

TIE_BREAKER = 2.0**-30
MOSTLY_UNDECIDED = 0.5


def require_equal(
    name: str, result: Tensor, answer: Tensor, exact: Tensor, rounding: float, shaken: Callable[[float, int], Tensor]
) -> None:
    """`shaken` gives the exact output for inputs that were moved by a share of themselves, from a seed."""
    bad = (result != exact) & (result != answer)
    if not bad.any():
        return
    missed = int((answer != exact).sum())  # by the reference, through its own rounding
    shake = rounding if missed else TIE_BREAKER
    undecided = torch.zeros_like(bad)
    for seed in range(3):
        for sign in (1, -1):  # whichever way one shake breaks a tie, its opposite breaks it the other
            undecided |= shaken(sign * shake, seed) != exact
    bad &= ~undecided
    if int(bad.sum()) > missed:
        index = int(bad.view(-1).byte().argmax())
        got, wanted = result.view(-1)[index].item(), exact.view(-1)[index].item()
        raise Wrong(f"{element(name, answer.shape, index)} is {got}, not {wanted}")
    if (share := int(undecided.sum()) / undecided.numel()) > MOSTLY_UNDECIDED:
        raise Unclear(f"it differs from the reference where ties leave {name} open, which is {share:.0%} of it")
