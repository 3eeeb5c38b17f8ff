"""The definition, step by step: a row is read three times, for its maximum, its sum and the result."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(x, y, columns, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * columns
    largest = -float("inf")
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns, -float("inf")).to(tl.float32)
        largest = tl.maximum(largest, tl.max(values))
    total = 0.0
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns, -float("inf")).to(tl.float32)
        total += tl.sum(tl.exp(values - largest))
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns).to(tl.float32)
        tl.store(y + start + at, tl.exp(values - largest) / total, at < columns)


def forward(x: torch.Tensor) -> torch.Tensor:
    x, y = x.contiguous(), x.new_empty(x.shape)
    softmax[(x.shape[0],)](x, y, x.shape[1], BLOCK=256)
    return y
