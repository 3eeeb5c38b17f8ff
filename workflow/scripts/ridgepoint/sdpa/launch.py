"""The two passes. Operands are (batch, heads, tokens, channels), as `choice.fits` takes them."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
from torch import Tensor
from triton.language import constexpr

from . import choice, layouts
from .halves import BLOCK, HEADER, TERMS, attention_copy, attention_split, padded_width
from .portable import attention_portable
from .replay import Recorder, Recording
from .softmax import KEYS, OUTPUT, QUERIES, VALUES
from .tilings import Tiling, is_short, split_threads, tilings

# What tensor cores lose of a sum of like signs for each of its terms: in dO·V, and in the weights' product with V.
SHORTFALL_BY_CHANNEL, SHORTFALL_BY_KEY = 3.75e-9, 2.8e-9


def forward(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float | None
) -> tuple[Tensor, Tensor]:
    results = layouts.outputs(q, v)
    _run(_forward_kernels, (q, k, v), bias, results, causal, scale)
    return results


def backward(
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    out: Tensor,
    lse: Tensor,
    causal: bool,
    scale: float | None,
    of_bias: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The bias's gradient is not summed over what the bias is broadcast along."""
    dq, dk, dv, dbias = layouts.gradients(q, k, v, of_bias)
    if dbias is not None and causal:
        dbias.zero_()
    heads, key_heads = q.shape[1], k.shape[1]
    by_head = (dk, dv) if heads == key_heads else tuple(layouts.by_token(q, heads, *x.shape[2:]) for x in (k, v))
    results = (*by_head, dq) if dbias is None else (*by_head, dq, dbias)
    _run(_backward_kernels, (q, k, v, grad, out, lse), bias, results, causal, scale)
    if heads != key_heads:
        torch.sum(by_head[0].unflatten(1, (key_heads, -1)), 2, out=dk)
        torch.sum(by_head[1].unflatten(1, (key_heads, -1)), 2, out=dv)
    return dq, dk, dv, dbias


def new_state(q: Tensor) -> Tensor:
    return q.new_zeros(HEADER.value + 4 * q.shape[0] * q.shape[1], dtype=torch.int32)


@functools.lru_cache(256)
def _recordings(*geometry: Any) -> list[Recording]:
    return []


def _run(
    kernels: Callable[..., None],
    operands: tuple[Tensor, ...],
    bias: Tensor | None,
    results: tuple[Tensor, ...],
    causal: bool,
    scale: float | None,
) -> None:
    q, given = operands[0], operands if bias is None else (*operands, bias)
    device, geometry = q.get_device(), [(x.shape, x.stride(), x.data_ptr() % 16) for x in given]
    known = _recordings(kernels, device, bias is None or bias.dtype, len(results), causal, scale, *geometry)
    with torch.cuda._DeviceGuard(device):
        tensors = (*given, *results, new_state(q))
        if known:
            return known[0].replay(tensors)
        *distinct, state = (x.detach() for x in tensors)
        recorder = Recorder((*distinct, state))
        bias = None if bias is None else distinct[len(operands)]
        kernels(Passes(recorder, distinct[: len(operands)], bias, state, causal, scale), *distinct[len(given) :])
    if q.is_cuda:  # the interpreter compiles nothing
        known.append(recorder.recording)


def _forward_kernels(passes: Passes, out: Tensor, lse: Tensor) -> None:
    redo = passes.recorder.empty((padded_rows(out),), torch.int8)
    passes.run(OUTPUT.value, (view(out), lse, redo))


def _backward_kernels(passes: Passes, *gradients: Tensor) -> None:
    passes.run(QUERIES.value, tuple(map(view, gradients[2:])))
    passes.run(KEYS.value, tuple(map(view, gradients[:2])))


def padded_rows(x: Tensor) -> int:
    return x.shape[0] * x.shape[1] * triton.cdiv(x.shape[2], BLOCK.value) * BLOCK.value


def has_aligned_rows(x: Tensor) -> bool:
    """To 16 bytes, as the full-range path reads them."""
    fours = (x.data_ptr() // 4, *x.stride()[:3])
    return x.stride(3) == 1 and x.stride(2) < 2**31 and not any(each % 4 for each in fours)


def view(x: Tensor) -> tuple[Any, ...]:
    return (x, *x.stride(), *[0] * (4 - x.dim()))


@dataclasses.dataclass(frozen=True)
class Constants:
    """What a kernel is compiled for, as its argument `C`: the call's own, and then a `Tiling`."""

    of: constexpr
    head: constexpr
    value_head: constexpr
    full_range: constexpr
    paired_bias: constexpr  # its pairs of keys are aligned
    rows: constexpr
    step: constexpr
    stages: constexpr
    warps: constexpr
    registers: constexpr
    held: constexpr
    piece: constexpr
    fewer: constexpr
    span: constexpr


class Passes:
    """Splits Q, K, V and any dO, and launches passes over them. A short forward pass goes straight to full range."""

    def __init__(
        self,
        recorder: Recorder,
        operands: list[Tensor],
        bias: Tensor | None,
        state: Tensor,
        causal: bool,
        scale: float | None,
    ) -> None:
        (batch, heads, self.queries, head), (_, key_heads, self.keys, value_head) = operands[0].shape, operands[2].shape
        self.recorder, self.card = recorder, choice.card_of(state)
        self.all_heads, self.widths = batch * heads, (head, value_head)
        sizes = (heads, heads // key_heads, self.queries, self.keys)
        self.scale = head**-0.5 if scale is None else float(scale)
        self.scalars = (self.all_heads, *sizes, 0 if bias is None else self.keys, int(causal), self.scale)

        self.bias, self.paired_bias = None, False
        if bias is not None:
            strides = bias.expand(batch, heads, *sizes[2:]).stride()
            evens = (bias.data_ptr() // bias.element_size(), self.keys, *strides[:3])
            self.bias, self.paired_bias = (bias, *strides), strides[3] == 1 and not any(each % 2 for each in evens)

        self.operands = operands[:4]
        self.halves: tuple[Tensor, ...] = ()
        self.units: tuple[Tensor, ...] = ()
        fast_forward = len(operands) == 3 and not self.tilings(True)[OUTPUT.value].warps
        self.guarded = not (fast_forward and is_short(self.queries, self.keys, causal, max(self.widths)))
        self.state = state if self.guarded else None
        if self.guarded:
            self.split(operands, sizes)

    def split(self, operands: list[Tensor], sizes: tuple[int, ...]) -> None:
        recorder, value_head = self.recorder, self.widths[1]
        for i, x in enumerate(operands[:4]):
            rows = padded_rows(x)
            self.halves += (recorder.empty((rows, 2 * padded_width(x.shape[3])), torch.float16),)
            self.units += (recorder.empty((TERMS.value * rows if i == 3 else rows // BLOCK.value,)),)
        programs = self.all_heads * triton.cdiv(max(sizes[2:]), BLOCK.value) * len(self.halves)
        tiling = self.tilings(False)[OUTPUT.value]
        shortfall = SHORTFALL_BY_CHANNEL * min(tiling.span, value_head) - SHORTFALL_BY_KEY * tiling.step
        arguments = (tuple(map(view, operands)), self.halves, self.units, self.state, *sizes, *self.widths)
        warps, registers = split_threads(max(self.widths), len(self.halves) == 4)
        recorder.launch(
            attention_split, programs, *arguments, tiling.span, shortfall, num_warps=warps, maxnreg=registers
        )

    @functools.cached_property
    def views(self) -> tuple[Any, ...]:
        """First asked for once the guard has spoken, so that a copy is filled only if it will be read."""
        return tuple(view(x if has_aligned_rows(x) else self.aligned_copy(x)) for x in self.operands)

    def aligned_copy(self, x: Tensor) -> Tensor:
        batch, heads, tokens, width = x.shape
        copy = self.recorder.empty((batch, heads, tokens, triton.cdiv(width, 4) * 4))
        arguments = (view(x), view(copy), self.state, heads, tokens, width)
        self.recorder.launch(attention_copy, padded_rows(x) // BLOCK.value, *arguments, num_warps=8)
        return copy

    def tilings(self, full_range: bool) -> tuple[Tiling, ...]:
        # Gluon changes by release.
        gluon = choice.release(triton.__version__) == (3, 6) and not triton.knobs.runtime.interpret
        return tilings(self.card.major == 9, gluon, full_range, *self.widths)

    def run(self, of: int, results: tuple[Any, ...]) -> None:
        if self.guarded:
            self.launch(of, False, results)
        if of == KEYS.value and len(self.tilings(True)) > VALUES.value:
            self.launch(of, True, results[:1])
            self.launch(VALUES.value, True, results[1:])
        else:
            self.launch(of, True, results)

    def launch(self, of: int, full_range: bool, results: tuple[Any, ...]) -> None:
        tokens, processors = self.keys if of >= KEYS.value else self.queries, self.card.multi_processor_count
        tiling, operands = self.tilings(full_range)[of], self.views if full_range else self.halves
        paired_bias = self.paired_bias and not tiling.warps
        constants = Constants(*map(constexpr, (of, *self.widths, full_range, paired_bias, *tiling, tiling.span)))
        logit_scale = self.scale * math.log2(math.e)
        arguments: tuple[Any, ...] = (self.units, self.bias, results, self.state, *self.scalars, logit_scale, constants)
        tiles = self.all_heads * triton.cdiv(tokens, tiling.rows)
        if tiling.warps:
            self.recorder.launch(
                attention_portable,
                min(tiles, processors * 8 // tiling.warps) if full_range else tiles,
                operands,
                *arguments,
                num_warps=tiling.warps,
                num_stages=tiling.stages,
                maxnreg=tiling.registers,
                enable_fp_fusion=not full_range,  # a fused logit can lie far above its rounded maximum
            )
        else:
            from .hopper import attention_hopper
            from .producer import sources

            self.recorder.launch(
                attention_hopper,
                min(tiles, processors),
                *sources(operands, self.units, of, tiling, full_range),
                *arguments,
                maxnreg=168,
                enable_fp_fusion=not full_range,
            )
