"""What a call gave: the tensors that it returned, then the inputs that it is meant to change."""

import sys
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ridgepoint.ops.call import Wrong
from ridgepoint.ops.pytorch.problem import Function
from ridgepoint.ops.pytorch.tensors import describe, real, tensors_in

Outputs = list[Tensor]


def call_for_outputs(function: Function, inputs: list[Any], changed: list[int], device: torch.device) -> Outputs:
    tensors = tensors_in(inputs)
    value = function(*inputs)
    if type(value) is dict:
        value = [value[key] for key in sorted(value, key=str)]
    returned = [_plain(leaf, device) for leaf in tree_leaves(value) if leaf is not None]
    # A function may work in place and return that input, or return nothing.
    return [real(each) for each in returned if not any(each is tensors[n] for n in changed)] + [
        real(tensors[n]) for n in changed
    ]


def _plain(value: Any, device: torch.device) -> Tensor:
    """Anything cleverer than a plain tensor could put its work off until it is read."""
    if type(value) in (Tensor, torch.nn.Parameter):
        if value.layout != torch.strided or any(map(callable, vars(value).values())):
            raise Wrong("it returned a tensor that is sparse or has methods of its own; return a plain one")
        return value
    if type(value) in (bool, int, float):
        return torch.full((), value, device=device)
    if "cupy" in sys.modules and type(value) is sys.modules["cupy"].ndarray:
        return torch.from_dlpack(value)
    raise Wrong(f"it returned a {type(value).__name__}, where only plain tensors are taken")


def require_same_form(results: Outputs, answers: Outputs) -> None:
    if len(results) != len(answers):
        raise Wrong(f"it returned {len(results)} tensors, and the reference {len(answers)}")
    for result, answer in zip(results, answers, strict=True):
        if (result.shape, result.dtype) != (answer.shape, answer.dtype):
            raise Wrong(f"it returned {describe(result)}, and the reference {describe(answer)}")
        if result.device != answer.device:
            raise Wrong(f"its result is on {result.device}, and the reference's on {answer.device}")
