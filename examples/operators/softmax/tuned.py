"""One read: a row stays in registers. A wide row is shared among blocks, which wait for each other's sums."""

import torch
import triton
import triton.language as tl

PART = 4096
NOT_YET = tl.constexpr(-1)  # as a float, a NaN that no arithmetic produces


@triton.jit
def exchange(slots, part, value, parts: tl.constexpr, PARTS: tl.constexpr):
    """Every part's value. Blocks start in order, so those that are waited for are running or will be next."""
    tl.atomic_xchg(slots + part, value.to(tl.int32, bitcast=True), sem="relaxed")
    at = tl.arange(0, PARTS)
    present = (at < parts) | (parts == PARTS)
    bits = tl.load(slots + at, present, 0, volatile=True)
    while tl.max((bits == NOT_YET).to(tl.int32)) > 0:
        bits = tl.load(slots + at, present, 0, volatile=True)
    return tl.where(present, bits.to(tl.float32, bitcast=True), -float("inf"))


@triton.jit
def softmax(x, y, slots, columns: tl.constexpr, parts: tl.constexpr, BLOCK: tl.constexpr, PARTS: tl.constexpr):
    row, part = tl.program_id(0) // parts, tl.program_id(0) % parts
    start, at = row.to(tl.int64) * columns + part * BLOCK, tl.arange(0, BLOCK)
    inside = (part * BLOCK + at < columns) | (columns % BLOCK == 0)  # no mask is compiled where none is needed
    values = tl.load(x + start + at, inside, -float("inf"), eviction_policy="evict_first").to(tl.float32)
    largest = tl.maximum(tl.max(values), -3e38)
    powers = tl.exp(values - largest)
    total = tl.sum(powers)
    scale = 1 / total
    if PARTS > 1:
        # A sum's logarithm carries its maximum too, so one word a part is enough.
        logs = exchange(slots + row * parts, part, largest + tl.log(total), parts, PARTS)
        scale = tl.exp(largest - tl.max(logs)) / tl.sum(tl.exp(logs - tl.max(logs)))
    tl.store(y + start + at, powers * scale, inside)


def forward(x: torch.Tensor) -> torch.Tensor:
    (rows, columns), x, y = x.shape, x.contiguous(), x.new_empty(x.shape)
    block, parts = min(triton.next_power_of_2(columns), PART), triton.cdiv(columns, PART)
    if parts > torch.cuda.get_device_properties(x.device).multi_processor_count:
        raise NotImplementedError("a row's blocks must all be on the card at once")
    slots = torch.full((rows, parts), NOT_YET.value, dtype=torch.int32, device=x.device) if parts > 1 else None
    # A block that waits loads nothing, and smaller ones leave room for more of them.
    warps = 2 if parts > 1 else 8
    softmax[(rows * parts,)](x, y, slots, columns, parts, block, triton.next_power_of_2(parts), num_warps=warps)
    return y
