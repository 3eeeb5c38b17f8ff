"""All that the kernels do between their products. It suits any layout, so Triton's kernels and Gluon's share it.

Logits are to base 2. A pass gives the OUTPUT, the gradients of the QUERIES and the bias, or those of the KEYS and the
values. Where registers are short, the VALUES have a pass of their own. In the first two, a tile owns queries and steps
through keys; in the others it owns keys and steps through queries.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from .halves import (
    BELOW_TOP,
    BLOCK,
    GIVE_BACK,
    INF,
    LOG2E,
    TOP,
    addresses,
    halves_suffice,
    padded_row,
    peak_of,
    places,
    split,
)

OUTPUT, QUERIES, KEYS, VALUES = constexpr(0), constexpr(1), constexpr(2), constexpr(3)
LOWEST = constexpr(-3.4028234663852886e38)


class Arguments(NamedTuple):
    """Of a kernel, apart from its operands."""

    units: Any
    bias: Any
    results: Any
    state: Any
    all_heads: Any
    heads: Any
    group: Any
    queries: Any
    keys: Any
    bias_keys: Any  # `keys` again if there is a bias: only then does Triton specialise on its alignment
    causal: Any
    scale: Any
    logit_scale: Any  # the same for logits to base 2


def kernel_name(specialisation: Any) -> str:
    """As profilers show it."""
    constants = specialisation.constants["C"]
    name = ("forward", "backward_queries", "backward_keys", "backward_values")[constants.of.value]
    return f"attention_{name}_full_range" if constants.full_range else f"attention_{name}"


@triton.jit
def tile_count(a: Arguments, PASS: constexpr, ROWS: constexpr) -> tensor:
    return ((a.keys if PASS >= KEYS else a.queries) + ROWS - 1) // ROWS


@triton.jit
def next_tile(index: tensor, a: Arguments, C: constexpr) -> tensor:
    """For a block that stays on its SM. Each kernel of a call has a counter, as its tiles can differ in length."""
    if a.state is not None:
        index = tl.atomic_add(a.state + (max(C.of, 1) + 2 * C.full_range), 1, sem="relaxed")
    return index + tl.num_programs(0)


@triton.jit
def tile_at(index: tensor, a: Arguments, PASS: constexpr, ROWS: constexpr, STEP: constexpr) -> tensor:
    """A tile's heads, its first token, and the range of tokens that it steps through.

    Heads go in bands that share L2, and a band's longest tiles go first.
    """
    tiles = tile_count(a, PASS, ROWS)
    band = tl.maximum(1, 512 // tiles)
    first_head = index // (band * tiles) * band
    band = tl.minimum(band, a.all_heads - first_head)
    index -= first_head * tiles
    q_place, k_place = places(first_head + index % band, a.heads, a.group, a.queries, a.keys)
    if PASS >= KEYS:
        start = index // band * ROWS
        return q_place, k_place, start, start * a.causal // STEP * STEP, a.queries
    else:
        start = (tiles - 1 - index // band) * ROWS
        return q_place, k_place, start, start * 0, tl.where(a.causal != 0, tl.minimum(start + ROWS, a.keys), a.keys)


@triton.jit
def needs_full_range(a: Arguments, tile: tensor, rows: tensor, PASS: constexpr) -> tensor:
    """`rows` count from the tile's first. Without a state, no kernel on halves has run."""
    if a.state is None:
        return True
    else:
        refused = ~halves_suffice(a.state, tile[0], tile[1], a.scale)
        if PASS == OUTPUT:
            # The kernel on halves may have shorter tiles, and leave the padding unmarked.
            marks = tl.load(a.results[2] + padded_row(tile[0], tile[2]) + rows, rows < a.queries - tile[2], 0)
            refused |= tl.max(marks) != 0
        return refused


@triton.jit
def unit_of(a: Arguments, OPERAND: constexpr, place: tensor, token: tensor, C: constexpr) -> tensor:
    """Of Q, K, V or dO. The units of dO's rows are among its terms."""
    if C.full_range or OPERAND == 3:
        return tl.cast(1.0 if C.full_range else BELOW_TOP, tl.float32)
    else:
        return tl.load(a.units[OPERAND] + padded_row(place, token) // BLOCK)


@triton.jit
def load_terms(terms: tensor, C: constexpr) -> tensor:
    """For the queries' pass: half the log-sum-exp, dO's unit, and Σ dO·O in that unit."""
    lse = tl.load(terms)
    if C.full_range:
        return lse, tl.broadcast(tl.cast(1.0, tl.float32), lse)[0], tl.load(terms + 5 * BLOCK)
    else:
        return lse, tl.load(terms + 3 * BLOCK), tl.load(terms + 4 * BLOCK)


@triton.jit
def load_bias(view: tensor, place: tensor, queries: tensor, keys: tensor, end: tensor) -> tensor:
    if view is None:
        return 0.0
    else:
        return tl.load(addresses(view, place, queries, keys), (queries < place[3]) & (keys < end), 0)


@triton.jit
def add_bias(logits: tensor, bias: tensor, FACTOR: constexpr) -> tensor:
    """As in torch's kernel, a bias near FP32's least value becomes −∞."""
    if bias.dtype == tl.float32:
        return tl.fma(bias, FACTOR, logits)
    else:
        return logits + tl.where(bias != 0, 0.0, -INF)


@triton.jit
def hide_keys(logits: tensor, a: Arguments, start: tensor, first: tensor, queries: tensor, keys: tensor) -> tensor:
    """Those past the end or the diagonal, in the tile whose first query is `start` and whose first key is `first`."""
    reach = tl.where(a.causal != 0, 1, a.keys)
    if first + logits.shape[1] > tl.minimum(start + reach, a.keys):
        logits = tl.where(keys < tl.minimum(queries + reach, a.keys), logits, -INF)
    return logits


@triton.jit
def hide_queries(logits: tensor, a: Arguments, start: tensor, first: tensor, queries: tensor, keys: tensor) -> tensor:
    """The same for a tile of keys. Queries past the end need nothing, as their log-sum-exp is ∞."""
    if first < (start + logits.shape[0]) * a.causal:
        logits = tl.where(keys <= queries, logits, -INF)
    return logits


@triton.jit
def softmax_step(
    products: tensor,
    unit: tensor,
    bias: tensor,
    shift: tensor,
    weight_sum: tensor,
    a: Arguments,
    where: tensor,
    C: constexpr,
) -> tensor:
    """The weights 2^(logit − shift), the factor for earlier sums, and the new shift and sum of weights."""
    factor = tl.maximum(a.logit_scale * unit, 2.0**-126)
    if a.bias is not None:
        products, factor = add_bias(products * factor, bias, LOG2E), 1.0
    products = hide_keys(products, a, *where)
    largest = tl.max(products, 1)
    # A whole number, so that rescaling rounds nothing.
    raised = tl.maximum(shift, tl.ceil(largest * factor) - (0 if C.full_range else TOP + 1))
    rescale = tl.exp2(shift - raised)
    weight_sum *= rescale
    if not C.full_range:  # halves can lose a weight's last bit, which shows where one key has nearly all the weight
        heaviest = tl.exp2(tl.fma(largest, factor, -raised))
        high, low = split(heaviest)
        weight_sum += high.to(tl.float32) - heaviest + low.to(tl.float32)
    weights = tl.exp2(products * factor - raised[:, None])
    return weights, rescale, raised, weight_sum + tl.sum(weights, 1)


@triton.jit
def softmax_again(
    products: tensor, unit: tensor, bias: tensor, lse: tensor, a: Arguments, where: tensor, C: constexpr
) -> tensor:
    """The weights, as the squares of their roots: exp2 alone would flush those below 2^-126."""
    logits = products * (a.logit_scale * 0.5 * unit)
    if a.bias is not None:
        logits = add_bias(logits, bias, LOG2E / 2)
    logits -= lse
    if a.bias is not None or C.full_range:  # the rounding of a huge log-sum-exp must not overflow a weight
        logits = tl.minimum(logits, 0.5, propagate_nan=tl.PropagateNan.ALL)
    roots = tl.exp2(hide_queries(logits, a, *where) if C.of >= KEYS else hide_keys(logits, a, *where))
    return roots * roots


@triton.jit
def correct_terms(terms: tensor, unit: tensor, delta: tensor, weight_sum: tensor, ds_sum: tensor) -> tensor:
    """Makes a row's weights add up to 1 and its dS to 0, which a rounded log-sum-exp and output do not.

    Stores the terms for the keys' pass, and returns the unit.
    """
    share = tl.div_rn(1.0, tl.where(weight_sum > 2.0**-60, weight_sum, 1.0))
    # The nearest power of two.
    peak = ((unit.to(tl.int32, bitcast=True) + (1 << 22)) & 0x7F800000).to(tl.float32, bitcast=True)
    unit = peak * tl.fma(share, GIVE_BACK, share)
    tl.store(terms + BLOCK, unit)
    tl.store(terms + 2 * BLOCK, tl.fma(ds_sum, share, delta))
    return unit


@triton.jit
def store_scores(view: tensor, place: tensor, queries: tensor, keys: tensor, end: tensor, x: tensor) -> None:
    tl.store(addresses(view, place, queries, keys), x, (queries < place[3]) & (keys < end))


@triton.jit
def normaliser(a: Arguments, place: tensor, rows: tensor, shift: tensor, weight_sum: tensor) -> tensor:
    """Also stores the log-sum-exp. As in torch, that is padded to 32 with ∞, and a fully masked row gets zeros."""
    empty = weight_sum == 0
    weight_sum = tl.where(empty, 1.0, weight_sum)
    bits = weight_sum.to(tl.int32, bitcast=True)
    exponent = (bits >> 23) - 127
    whole, mantissa = tl.where(empty, 0.0, shift + exponent), (bits - (exponent << 23)).to(tl.float32, bitcast=True)
    # Two floats make up 1 / LOG2E as FP32 has it, so that the backward pass finds a row's only weight to be exactly 1.
    lse = tl.fma(whole, 0.6931471805599453, tl.fma(whole, 7.3486931e-09, tl.log(mantissa)))
    lse = tl.where(rows < a.queries, tl.where(weight_sum < INF, lse, weight_sum), INF)
    length = (a.queries + 31) // 32 * 32
    tl.store(a.results[1] + place[2].to(tl.int64) * length + rows, lse, rows < length)
    return tl.div_rn(1.0, weight_sum)


@triton.jit
def mark_inexact_rows(
    a: Arguments, tile: tensor, rows: tensor, total: tensor, weight_sum: tensor, C: constexpr
) -> None:
    """A weight's halves are off by up to 2^-25. That shows in an output far smaller than the largest value.

    `total` holds the output's first channels, before they are divided by the sum of their weights.
    """
    size = tl.sum(tl.abs(total), 1) * (1 / min(total.shape[1], C.value_head))
    least = peak_of(a.state, tile[1], 2) * tl.sqrt(a.keys.to(tl.float32)) * (1 / 128)
    exact = (weight_sum == 0) | ((size >= least) & (size < INF))
    redo = ~exact & (rows < a.queries)
    tl.store(a.results[2] + padded_row(tile[0], rows), redo.to(tl.int8))
    tl.store(a.state + rows * 0, 1, redo)
