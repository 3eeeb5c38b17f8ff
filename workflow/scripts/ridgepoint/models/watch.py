"""The products of a torch model whose parameters take no memory, seen as it runs.

Each parameter is one zero, repeated by strides of 0. Activations are real, so routing and masks work, and a product
with a parameter is noted and answered with zeros.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.baddbmm)
COPIES = (aten.clone, aten._to_copy)
LARGEST_TOUCHED = 1 << 27  # elements of a parameter that may be used in any other way


@dataclass(frozen=True)
class Use:
    parameter: str
    n: int
    k: int
    batch: int
    rows: int
    last_top_k: int  # the latest choice of the k largest, which before a layer's experts is its router's


def hollow(model: torch.nn.Module) -> None:
    """Move it from the meta device. Tied parameters stay tied."""
    made: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
    for module in model.modules():
        for tensors in (module._parameters, module._buffers):
            for name, tensor in tensors.items():
                if tensor is not None and tensor.is_meta:
                    zeros = _zeros(tensor.shape, tensor.dtype)
                    zeros = torch.nn.Parameter(zeros, False) if tensors is module._parameters else zeros
                    tensors[name] = made.setdefault(id(tensor), (tensor, zeros))[1]  # type: ignore[assignment]


class Watch(TorchDispatchMode):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.uses: Counter[Use] = Counter()
        self._top_k = 0
        self._kept: dict[int, tuple[str, torch.Tensor]] = {}
        for name, parameter in model.named_parameters():
            if parameter.dim() > 1:
                self._note(name, parameter)

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        kind, options = operator.overloadpacket, options or {}
        tensors = [argument for argument in arguments if isinstance(argument, torch.Tensor)]
        name = next(filter(None, map(self._name, tensors[-2:] if kind in PRODUCTS else tensors)), "")
        if kind is aten.topk:
            self._top_k = arguments[1]
        if name and kind in PRODUCTS:
            return self._product(name, *tensors[-2:])
        if name and kind is aten.embedding:
            return torch.zeros(*tensors[1].shape, tensors[0].shape[1], dtype=tensors[0].dtype)
        if name and operator._schema.is_mutable and self._name(tensors[0]):
            return tensors[0]
        if name and kind in COPIES:
            return self._note(name, _zeros(tensors[0].shape, options.get("dtype") or tensors[0].dtype))
        if name and not operator.is_view and kind is not aten._unsafe_view and tensors[0].numel() > LARGEST_TOUCHED:
            raise NotImplementedError(f"{name} is used by {kind}")
        result = operator(*arguments, **options)
        # A weight that is scaled or normalised first is still that weight.
        is_derived = name and isinstance(result, torch.Tensor) and all(self._name(t) or not t.dim() for t in tensors)
        return self._note(name, result) if is_derived and kind is not aten.embedding else result

    def _product(self, name: str, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        (*batch, rows, k), n = left.shape, right.shape[-1]
        if k != right.shape[-2]:
            raise ValueError(f"{name} does not fit its input")
        sides = (n, rows) if self._name(right) else (rows, n)
        if rows * n * k:
            self.uses[Use(name, sides[0], k, batch[0] if batch else 1, sides[1], self._top_k)] += 1
        return torch.zeros(*batch, rows, n, dtype=left.dtype)

    def _note(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        self._kept.setdefault(tensor.untyped_storage().data_ptr(), (name, tensor))
        return tensor

    def _name(self, tensor: torch.Tensor) -> str:
        return self._kept.get(tensor.untyped_storage().data_ptr(), ("",))[0]


def _zeros(shape: torch.Size, dtype: torch.dtype) -> torch.Tensor:
    return torch.zeros((), dtype=dtype).expand(shape)
