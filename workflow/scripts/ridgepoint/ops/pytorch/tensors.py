"""Tensors of any layout, in pieces small enough that no temporary matters."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

PIECE = 1 << 25
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def pieces(tensor: Tensor) -> Iterator[Tensor]:
    """Views of a contiguous one."""
    row = tensor.view(-1)
    return (row[start : start + PIECE] for start in range(0, len(row), PIECE))


def real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor.resolve_neg()


def span(tensor: Tensor) -> Tensor:
    """The memory from its first element to its last, as one row."""
    tensor = real(tensor.detach())
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.as_strided((reach + 1 if tensor.numel() else 0,), (1,))


def bits(row: Tensor) -> Tensor:
    return row.view(INTEGER_OF_SIZE[row.element_size()])


def layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype


def identical(first: Tensor, second: Tensor) -> bool:
    """Bit for bit, so that a NaN equals itself."""
    return layout(first) == layout(second) and all(
        map(torch.equal, pieces(bits(span(first))), pieces(bits(span(second))))
    )


def duplicate(value: Any) -> Any:
    """With the same strides, which `clone` keeps only for dense tensors."""

    def copy(tensor: Tensor) -> Tensor:
        twin = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device)
        span(twin).copy_(span(tensor))
        return twin.requires_grad_(tensor.requires_grad)

    return tree_map_only(Tensor, copy, value)


def packed(tensor: Tensor) -> Tensor:
    """A contiguous copy."""
    tensor = real(tensor.detach())
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def spoil(tensor: Tensor) -> None:
    """All ones: NaN in every float, and -1 in an integer."""
    bits(span(tensor)).fill_(-1)


def describe(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"
