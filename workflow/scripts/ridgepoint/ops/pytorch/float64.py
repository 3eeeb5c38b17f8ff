"""A reference in float64, a block of rows at a time where that gives the same answer."""

import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map, tree_map_only

from ridgepoint.ops.pytorch.outputs import call_for_outputs
from ridgepoint.ops.pytorch.problem import Function
from ridgepoint.ops.pytorch.switches import eagerly
from ridgepoint.ops.pytorch.tensors import FLOATS, pieces, span, tensors_in

BLOCK_ELEMENTS = {"cuda": 1 << 28, "cpu": 1 << 24}
WIDER = {**dict.fromkeys(FLOATS, torch.float64), torch.complex64: torch.complex128}
NARROWING = (Tensor.float, Tensor.half, Tensor.bfloat16)


class Float64Reference:
    def __init__(self, reference: Function, changed: list[int], device: torch.device) -> None:
        self._reference = copy.deepcopy(reference).double() if isinstance(reference, torch.nn.Module) else reference
        self._changed, self._device = changed, device
        self._cut: list[int] | None = None  # which inputs are cut along with the outputs; empty if none can be

    def residuals(self, inputs: list[Any], answers: list[Tensor], shake: float, seed: int) -> list[Tensor]:
        """What each answer lacks of the exact one, which takes half the memory. Of an integer output, the exact one.

        With `shake`, each input is first moved at random by up to that share of itself.
        """
        kept = [torch.empty_like(each, dtype=_residual_type(each)) for each in answers]
        random = torch.Generator(self._device).manual_seed(seed)
        for rows, block in self._blocks(inputs, answers):
            for exact, answer, residual in zip(self._run(block, shake, random), answers, kept, strict=True):
                parts = pieces(exact.detach().contiguous()), pieces(answer[rows]), pieces(residual[rows])
                for wide, narrow, part in zip(*parts, strict=True):
                    part.copy_((wide - narrow).nan_to_num_(0, 0, 0) if answer.dtype in FLOATS else wide)
        return kept

    def _blocks(self, inputs: list[Any], answers: list[Tensor]) -> Iterator[tuple[Any, list[Any]]]:
        blocks = sum(tensor.numel() for tensor in tensors_in(inputs) + answers) // BLOCK_ELEMENTS[self._device.type]
        counts = {len(answer) if answer.ndim else 0 for answer in answers}
        rows = counts.pop() if len(counts) == 1 else 0
        if blocks > 1 and rows > 2 and self._cut is None:
            self._cut = self._find_cut(inputs, rows)
        if blocks > 1 and self._cut:
            step = max(1, rows // blocks)
            for part in (slice(start, start + step) for start in range(0, rows, step)):
                yield part, _rows(inputs, self._cut, part)
        else:
            yield ..., inputs

    def _find_cut(self, inputs: list[Any], rows: int) -> list[int]:
        """Two rows together must give what each gives alone, as in a product but not in a batch norm."""
        fitting = [n for n, each in enumerate(inputs) if isinstance(each, Tensor) and each.shape[:1] == (rows,)]
        for size in range(len(fitting), 0, -1):
            for cut in map(list, itertools.islice(itertools.combinations(fitting, size), 8)):
                try:
                    both, *alone = (self._run(_rows(inputs, cut, slice(*ends))) for ends in ((0, 2), (0, 1), (1, 2)))
                    if all(_agree(whole, torch.cat(parts)) for whole, *parts in zip(both, *alone, strict=True)):
                        return cut
                except Exception:  # the shapes no longer fit, which a reference may say in any way
                    continue
        return []

    def _run(self, inputs: list[Any], shake: float = 0.0, random: torch.Generator | None = None) -> list[Tensor]:
        def widen(tensor: Tensor) -> Tensor:
            wide = tensor.detach().to(WIDER.get(tensor.dtype, tensor.dtype), copy=True)
            if shake and tensor.dtype in FLOATS:
                for values in pieces(span(wide)):
                    values.mul_(torch.empty_like(values).uniform_(-1, 1, generator=random).mul_(shake).add_(1))
            return wide.requires_grad_(tensor.requires_grad)

        default, inputs = torch.get_default_dtype(), tree_map_only(Tensor, widen, inputs)
        torch.set_default_dtype(torch.float64)
        try:
            return call_for_outputs(self._widened, inputs, self._changed, self._device)
        finally:
            torch.set_default_dtype(default)

    def _widened(self, *inputs: Any) -> Any:
        with eagerly(), _Widened():
            return self._reference(*inputs)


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


def _residual_type(answer: Tensor) -> torch.dtype:
    return torch.promote_types(answer.dtype, torch.float32) if answer.dtype in FLOATS else answer.dtype


def _rows(inputs: list[Any], cut: list[int], rows: slice) -> list[Any]:
    return [each[rows] if number in cut else each for number, each in enumerate(inputs)]


def _agree(whole: Tensor, joined: Tensor) -> bool:
    if whole.shape != joined.shape or len(whole) != 2:
        return False
    whole, joined = (each.double().nan_to_num(0, 0, 0) for each in (whole, joined))
    return bool((whole - joined).norm() <= 1e-11 * whole.norm())
