"""The number format, the pass that splits operands into it, and the guard that says where it does not suffice.

An FP32 value is `(high + low) · unit`: two FP16 halves and a power of two. A block of tokens shares a unit, except in
dO, where each token has its own.

- A `view` is a tensor's pointer and its four strides.
- A `place` is a head: its batch, its index there, its index among all heads, and its number of tokens.
- `state` starts as zeros. Word 0 says whether the full-range path has work, and words 1 to 5 count tiles. Then each
  head has the largest magnitudes of its Q, K, V and dO, or infinity where halves cannot hold that operand.
"""

from __future__ import annotations

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from .order import channels_at

BLOCK = constexpr(128)  # tokens that share a unit; split operands are padded to whole blocks
TOP = constexpr(14)  # a peak is scaled into [2^TOP, 2^(TOP + 1))
TINY = constexpr(2.0**-3)  # below this, once scaled, a low half runs out of exponent
RANGE = constexpr(2.0**50)  # peaks beyond it, or below its inverse, could take products of units out of FP32
LOGITS = constexpr(2.0**16)  # halves resolve 2^-39 of a peak, so up to here a logit's term loses 2^-23 at most
GIVE_BACK = constexpr(7e-8)  # of the gradients, which rounding toward zero leaves short by up to 5e-7
BELOW_TOP = constexpr(2.0**-14)  # dO's halves times this are in units of their row's peak
TERMS = constexpr(6)
HEADER = constexpr(6)  # words of `state` before the heads'
INF = constexpr(float("inf"))
LOG2E = constexpr(1.4426950408889634)


@triton.constexpr_function
def padded_width(width: int) -> int:
    return max(32, 1 << (width - 1).bit_length())


@triton.jit
def places(index: tensor, heads: tensor, group: tensor, queries: tensor, keys: tensor) -> tensor:
    """A head of queries, and its head of keys and values."""
    batch, head = index // heads, index % heads
    return (batch, head, index, queries), (batch, head // group, index // group, keys)


@triton.jit
def padded_row(place: tensor, token: tensor) -> tensor:
    return place[2] * ((place[3] + BLOCK - 1) // BLOCK) * BLOCK + token


@triton.jit
def head_address(view: tensor, place: tensor) -> tensor:
    return view[0] + (place[0].to(tl.int64) * view[1] + place[1].to(tl.int64) * view[2])


@triton.jit
def addresses(view: tensor, place: tensor, rows: tensor, columns: tensor) -> tensor:
    return head_address(view, place) + rows.to(tl.int64) * view[3] + columns.to(tl.int64) * view[4]


@triton.jit
def load_floats(view: tensor, place: tensor, rows: tensor, channels: tensor, WIDTH: constexpr) -> tensor:
    rows, channels = rows[:, None], channels[None, :]
    return tl.load(addresses(view, place, rows, channels), (rows < place[3]) & (channels < WIDTH), 0.0)


@triton.jit
def store_floats(view: tensor, place: tensor, rows: tensor, channels: tensor, x: tensor, WIDTH: constexpr) -> None:
    rows, channels = rows[:, None], channels[None, :]
    tl.store(addresses(view, place, rows, channels), x, (rows < place[3]) & (channels < WIDTH))


@triton.jit
def halves_addresses(halves: tensor, row: tensor, ROWS: constexpr, channels: tensor, PADDED: constexpr) -> tensor:
    """Of the high halves. A token's low halves follow them."""
    offsets = tl.arange(0, ROWS)[:, None] * (2 * PADDED) + channels
    return halves + row.to(tl.int64) * (2 * PADDED) + offsets


@triton.jit
def inverse(power_of_two: tensor) -> tensor:
    return ((254 << 23) - power_of_two.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def unit_for(peak: tensor) -> tensor:
    exponent = tl.maximum(peak.to(tl.int32, bitcast=True) & 0x7F800000, (TOP + 1) << 23)
    return (exponent - (TOP << 23)).to(tl.float32, bitcast=True)


@triton.jit
def split(x: tensor) -> tensor:
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)


@triton.jit
def scale_rows(x: tensor) -> tensor:
    """A tile of any size, ready to be split, and a unit for each row."""
    unit = unit_for(tl.max(tl.abs(x), 1))
    return x * inverse(unit)[:, None], unit


@triton.jit
def peak_address(state: tensor, place: tensor, OPERAND: constexpr) -> tensor:
    return state + HEADER + 4 * place[2] + OPERAND


@triton.jit
def peak_of(state: tensor, place: tensor, OPERAND: constexpr) -> tensor:
    return tl.load(peak_address(state, place, OPERAND)).to(tl.float32, bitcast=True)


@triton.jit
def halves_suffice(state: tensor, q_place: tensor, k_place: tensor, scale: tensor) -> tensor:
    logits = peak_of(state, q_place, 0) * peak_of(state, k_place, 1) * scale
    return (logits < LOGITS) & (peak_of(state, k_place, 2) + peak_of(state, q_place, 3) < INF)


@triton.jit
def store_halves(
    views: tensor,
    halves: tensor,
    units: tensor,
    state: tensor,
    place: tensor,
    start: tensor,
    OPERAND: constexpr,
    WIDTH: constexpr,
    SPAN: constexpr,
) -> tensor:
    """Returns the peak, rounded down to a power of two: the block's, or in dO each row's. `state` gets the verdict."""
    channels = channels_at(tl.arange(0, padded_width(WIDTH)), WIDTH, SPAN)
    x = load_floats(views[OPERAND], place, start + tl.arange(0, BLOCK), channels, WIDTH)
    size = x.to(tl.int32, bitcast=True) & 0x7FFFFFFF  # ordered as magnitudes are, with NaN on top
    peak = tl.max(size, 1, keep_dims=True) if OPERAND == 3 else tl.max(size)
    peak = tl.minimum(peak, 0x7F800000).to(tl.float32, bitcast=True)
    unit = unit_for(tl.where(peak == 0, 1.0, peak))

    # Random data holds a few tiny values. A token or a channel is lost when over a quarter of its values are.
    # A channel needs two, since a block may hold a single token. Dense data has too few small values to need the vote.
    tokens = tl.maximum(tl.minimum(place[3] - start, x.shape[0]), 0)
    small = tl.sum(tl.where(tl.abs(x) < TINY * unit, 1.0, 0.0)) - (x.numel - tokens * WIDTH)
    lost = small > tl.minimum(tokens, WIDTH) // 4
    if lost:
        votes = tl.where(x == 0, 0, tl.where(tl.abs(x * inverse(unit)) < TINY, 3, -1))
        lost = (tl.max(tl.sum(votes, 1)) > 0) | (tl.max(tl.sum(votes, 0)) > 3)
    verdict = tl.where(peak > RANGE, INF, peak)
    if OPERAND == 3:
        verdict = tl.max(verdict)
    else:
        lost |= (peak > 0) & (peak < 1 / RANGE)
    verdict = tl.where(lost, INF, verdict).to(tl.int32, bitcast=True)
    tl.atomic_max(peak_address(state, place, OPERAND), verdict, sem="relaxed")

    high, low = split(x * inverse(unit))
    row = padded_row(place, start)
    pointers = halves_addresses(halves[OPERAND], row, BLOCK, tl.arange(0, x.shape[1]), x.shape[1])
    tl.store(pointers, high)
    tl.store(pointers + x.shape[1], low)
    if OPERAND != 3:
        tl.store(units[OPERAND] + row // BLOCK, unit)
    return tl.where(peak == 0, 0.0, unit * (1 / BELOW_TOP))


@triton.jit
def terms_offset(place: tensor, token: tensor) -> tensor:
    """dO's units come with what else the backward pass needs of each query, as TERMS runs of BLOCK values.

    0     half the log-sum-exp to base 2
    1, 2  the next two again, as the pass for the queries has corrected them for the keys' pass
    3, 4  the row's peak as a unit, and Σ dO·O in that unit
    5     Σ dO·O itself, for the full-range path
    """
    row = padded_row(place, token)
    return row // BLOCK * ((TERMS - 1) * BLOCK) + row


@triton.jit
def row_products(x: tensor, y: tensor, place: tensor, start: tensor, WIDTH: constexpr) -> tensor:
    """Σ x·y and Σ |x·y| for a block of tokens, by as many channels at a time as fit in registers."""
    CHUNK: constexpr = min(padded_width(WIDTH), 64)
    total, size = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for first in range(0, WIDTH, CHUNK):
        rows, channels = start + tl.arange(0, BLOCK), first + tl.arange(0, CHUNK)
        products = load_floats(x, place, rows, channels, WIDTH) * load_floats(y, place, rows, channels, WIDTH)
        total, size = total + tl.sum(products, 1), size + tl.sum(tl.abs(products), 1)
    return total, size


@triton.jit
def store_terms(
    terms: tensor, lse: tensor, delta: tensor, shortfall: tensor, unit: tensor, place: tensor, start: tensor
) -> None:
    rows = start + tl.arange(0, BLOCK)
    natural = tl.load(addresses(lse, place, rows, rows * 0), rows < place[3], INF)
    binary = natural * LOG2E
    # What that product rounded away goes into the unit, for the bias's gradient, which cannot wait for a correction.
    rest = tl.fma(natural, LOG2E, -binary)
    terms += terms_offset(place, start) + tl.arange(0, BLOCK)
    tl.store(terms, binary / 2)
    give_back = tl.cast(GIVE_BACK * LOG2E, tl.float32)
    tl.store(terms + 3 * BLOCK, unit * tl.where(tl.abs(rest) < 2.0**-4, tl.exp2(give_back - rest), 1.0))
    # Where its terms have one sign, dO·V comes out short. Unless Σ dO·O does as well, their difference magnifies that.
    tl.store(terms + 4 * BLOCK, tl.where(delta == 0, 0.0, (delta - delta * shortfall) * inverse(unit)))
    tl.store(terms + 5 * BLOCK, delta)


@triton.jit(do_not_specialize=["heads", "group", "queries", "keys"])
def attention_split(
    views: tensor,
    halves: tensor,
    units: tensor,
    state: tensor,
    heads: tensor,
    group: tensor,
    queries: tensor,
    keys: tensor,
    HEAD: constexpr,
    VALUE_HEAD: constexpr,
    SPAN: constexpr,
    SHORTFALL: constexpr,
) -> None:
    """`views` are Q, K and V; for the backward pass also dO, O and the log-sum-exp. A program splits one block."""
    OPERANDS: constexpr = len(halves)
    operand, block = tl.program_id(0) % OPERANDS, tl.program_id(0) // OPERANDS
    blocks = tl.cdiv(tl.maximum(queries, keys), BLOCK)
    q_place, k_place = places(block // blocks, heads, group, queries, keys)
    start = block % blocks * BLOCK
    if (operand == 0) & (start < queries):
        store_halves(views, halves, units, state, q_place, start, 0, HEAD, SPAN)
    if (start < keys) & (q_place[1] % group == 0):
        if operand == 1:
            store_halves(views, halves, units, state, k_place, start, 1, HEAD, SPAN)
        if operand == 2:
            store_halves(views, halves, units, state, k_place, start, 2, VALUE_HEAD, SPAN)
    if OPERANDS == 4:  # noqa: SIM102 (decided when compiling)
        if (operand == 3) & (start < queries):
            unit = tl.reshape(store_halves(views, halves, units, state, q_place, start, 3, VALUE_HEAD, SPAN), (BLOCK,))
            delta, size = row_products(views[3], views[4], q_place, start, VALUE_HEAD)
            store_terms(units[3], views[5], delta, SHORTFALL * tl.abs(delta) / size, unit, q_place, start)


@triton.jit(do_not_specialize=["heads", "tokens"])
def attention_copy(
    source: tensor, target: tensor, state: tensor, heads: tensor, tokens: tensor, WIDTH: constexpr
) -> None:
    """Takes the split's place on the full-range path, for an operand whose rows are not aligned."""
    blocks = tl.cdiv(tokens, BLOCK)
    place, _ = places(tl.program_id(0) // blocks, heads, 1, tokens, tokens)
    rows = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    for first in range(0, WIDTH if state is None else tl.load(state) * WIDTH, 32):
        channels = first + tl.arange(0, 32)
        store_floats(target, place, rows, channels, load_floats(source, place, rows, channels, WIDTH), WIDTH)
