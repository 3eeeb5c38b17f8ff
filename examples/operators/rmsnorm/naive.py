"""The definition, step by step: a row is read twice, for its mean square and for the result."""

import torch
import triton
import triton.language as tl


@triton.jit
def rmsnorm(x, weight, y, columns, eps, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * columns
    squares = 0.0
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns, 0).to(tl.float32)
        squares += tl.sum(values * values)
    scale = tl.rsqrt(squares / columns + eps)
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns).to(tl.float32)
        tl.store(y + start + at, values * scale * tl.load(weight + at, at < columns), at < columns)


def forward(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    x, y = x.contiguous(), x.new_empty(x.shape)
    rmsnorm[(x.shape[0],)](x, weight.contiguous(), y, x.shape[1], eps, BLOCK=256)
    return y
