"""One read: a row stays in registers. A wide row is shared among blocks, which wait for each other's sums."""

import torch
import triton
import triton.language as tl

PART = 4096
NOT_YET = tl.constexpr(-1)  # as a float, a NaN that no arithmetic produces


@triton.jit
def exchange(slots, part, value, parts, PARTS: tl.constexpr):
    """Every part's value. Blocks start in order, so those that are waited for are running or will be next."""
    tl.atomic_xchg(slots + part, value.to(tl.int32, bitcast=True), sem="relaxed")
    at = tl.arange(0, PARTS)
    bits = tl.load(slots + at, at < parts, 0, volatile=True)
    while tl.max((bits == NOT_YET).to(tl.int32)) > 0:
        bits = tl.load(slots + at, at < parts, 0, volatile=True)
    return bits.to(tl.float32, bitcast=True)


@triton.jit
def rmsnorm(x, weight, y, slots, columns, eps, parts, BLOCK: tl.constexpr, PARTS: tl.constexpr):
    row, part = tl.program_id(0) // parts, tl.program_id(0) % parts
    start, at = row.to(tl.int64) * columns, part * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + start + at, at < columns, 0, eviction_policy="evict_first").to(tl.float32)
    squares = tl.sum(values * values)
    if PARTS > 1:
        squares = tl.sum(exchange(slots + row * parts, part, squares, parts, PARTS))
    scaled = values * tl.rsqrt(squares / columns + eps)
    tl.store(y + start + at, scaled * tl.load(weight + at, at < columns), at < columns)


def forward(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    (rows, columns), x, y = x.shape, x.contiguous(), x.new_empty(x.shape)
    block, parts = min(triton.next_power_of_2(columns), PART), triton.cdiv(columns, PART)
    if parts > torch.cuda.get_device_properties(x.device).multi_processor_count:
        raise NotImplementedError("a row's blocks must all be on the card at once")
    slots = torch.full((rows, parts), NOT_YET.value, dtype=torch.int32, device=x.device) if parts > 1 else None
    # A block that waits loads nothing, and smaller ones leave room for more of them.
    warps = 2 if parts > 1 else 8
    rmsnorm[(rows * parts,)](
        x, weight.contiguous(), y, slots, columns, eps, parts, block, triton.next_power_of_2(parts), num_warps=warps
    )
    return y
