"""Making any torch function compute in float64."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from ridgepoint.ops.pytorch.switches import eagerly
from ridgepoint.ops.pytorch.tensors import FLOATS

WIDER = {**dict.fromkeys(FLOATS, torch.float64), torch.complex64: torch.complex128}
NARROWING = (Tensor.float, Tensor.half, Tensor.bfloat16)


class _Widened(TorchFunctionMode):
    """References say `x.float()`, name dtypes, and close over weights."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in NARROWING:
            return args[0].double()
        name = getattr(func, "__name__", "")
        # A copy of a tensor that is written to would take the write with it.
        kept = 1 if name in ("__setitem__", "__set__") or (name.endswith("_") and not name.endswith("__")) else 0
        return func(*args[:kept], *tree_map(_wide, args[kept:]), **tree_map(_wide, kwargs or {}))


def _wide(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return WIDER.get(value, value)
    return value.to(WIDER.get(value.dtype, value.dtype)) if isinstance(value, Tensor) else value


def widened(reference: Callable[..., Any]) -> Callable[..., Any]:
    def call(*inputs: Any) -> Any:
        with eagerly(), _Widened():
            return reference(*inputs)

    return call
