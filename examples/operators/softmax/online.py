"""Two reads: the sum is rescaled whenever the maximum grows. Wider blocks give each thread 16-byte loads."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(x, y, columns, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * columns
    largest, total = -3e38, 0.0  # finite, so that a block of -inf gives zeros and not NaN
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns, -float("inf")).to(tl.float32)
        grown = tl.maximum(largest, tl.max(values))
        total = total * tl.exp(largest - grown) + tl.sum(tl.exp(values - grown))
        largest = grown
    for first in range(0, columns, BLOCK):
        at = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + at, at < columns).to(tl.float32)
        tl.store(y + start + at, tl.exp(values - largest) * (1 / total), at < columns)


def forward(x: torch.Tensor) -> torch.Tensor:
    x, y = x.contiguous(), x.new_empty(x.shape)
    softmax[(x.shape[0],)](x, y, x.shape[1], BLOCK=2048)
    return y
