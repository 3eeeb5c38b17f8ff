"""The kernel in plain Triton: for any card and release, and for the interpreter.

No sum crosses programs, so every call gives the same bits. On the full-range path it reads the caller's FP32 and
multiplies without scales, and only in the tiles that the guard has refused. Heads too wide for registers go in pieces
of channels.
"""

from __future__ import annotations

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from .halves import (
    BLOCK,
    halves_addresses,
    halves_suffice,
    inverse,
    load_floats,
    padded_row,
    padded_width,
    scale_rows,
    split,
    store_floats,
    terms_offset,
)
from .order import channels_at
from .softmax import (
    KEYS,
    LOWEST,
    OUTPUT,
    QUERIES,
    Arguments,
    correct_terms,
    kernel_name,
    load_bias,
    load_terms,
    mark_inexact_rows,
    needs_full_range,
    next_tile,
    normaliser,
    softmax_again,
    softmax_step,
    store_scores,
    tile_at,
    tile_count,
    unit_of,
)

# Three BF16 parts have FP32's range and all its bits. The interpreter lacks that product, and multiplies in FP32.
FULL_PRECISION = constexpr("ieee" if triton.knobs.runtime.interpret else "bf16x6")


@triton.constexpr_function
def piece_width(width: int, piece: int) -> int:
    return min(padded_width(width), piece) if piece else padded_width(width)


@triton.jit
def load_piece(source: tensor, first: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    """The high and low halves, from that channel on."""
    operand, place, start, rows = source
    channels = first + tl.arange(0, piece_width(WIDTH, C.piece))
    if C.full_range:
        x = load_floats(operand, place, start + rows, channels_at(channels, WIDTH, C.span), WIDTH)
        return x, x
    else:
        pointers = halves_addresses(operand, padded_row(place, start), rows.shape[0], channels, padded_width(WIDTH))
        return tl.load(pointers), tl.load(pointers + padded_width(WIDTH))


@triton.jit
def load_tile(
    operands: tensor, a: Arguments, OPERAND: constexpr, tile: tensor, start: tensor, ROWS: constexpr, C: constexpr
) -> tensor:
    """The first piece's high and low halves, their unit, and where to find the other pieces."""
    place = tile[1] if OPERAND == 1 or OPERAND == 2 else tile[0]
    source = (operands[OPERAND], place, start, tl.arange(0, ROWS))
    high, low = load_piece(source, 0, C.head if OPERAND < 2 else C.value_head, C)
    return high, low, unit_of(a, OPERAND, place, start, C), source


@triton.jit
def terms_at(a: Arguments, place: tensor, start: tensor, ROWS: constexpr) -> tensor:
    return a.units[3] + tl.multiple_of(terms_offset(place, start), ROWS) + tl.arange(0, ROWS)


@triton.jit
def product(x: tensor, y: tensor, C: constexpr) -> tensor:
    """Tensor cores round toward zero, so the small terms go first: for KEYS in the order that gives the same bits."""
    if C.full_range:
        return tl.dot(x[0], y[0], input_precision=FULL_PRECISION)
    elif C.of == KEYS:
        return tl.dot(x[0], y[0], tl.dot(x[1], y[0], tl.dot(x[0], y[1])))
    else:
        return tl.dot(x[0], y[0], tl.dot(x[0], y[1], tl.dot(x[1], y[0])))


@triton.jit
def transposed(y: tensor) -> tensor:
    return tl.trans(y[0]), tl.trans(y[1])


@triton.jit
def scores(x: tensor, y: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    if C.piece:
        total = tl.zeros((C.rows, C.step), tl.float32)
        for first in range(0, WIDTH, C.piece):
            own, other = load_piece(x[3], first, WIDTH, C), load_piece(y[3], first, WIDTH, C)
            total = tl.fma(product(own, transposed(other), C), 1.0, total)
        return total
    else:
        return product(x, transposed(y), C)


@triton.jit
def new_sums(WIDTH: constexpr, C: constexpr) -> tensor:
    """In pieces, sums stay in the result itself, and this counts the head's tokens to read there: none at first."""
    return tl.cast(0, tl.int32) if C.piece else tl.zeros((C.rows, padded_width(WIDTH)), tl.float32)


@triton.jit
def load_sums(sums: tensor, result: tensor, channels: tensor, WIDTH: constexpr) -> tensor:
    view, place, rows = result
    return load_floats(view, (place[0], place[1], place[2], sums), rows, channels, WIDTH)


@triton.jit
def add_product(
    sums: tensor, result: tensor, rescale: tensor, factor: tensor, x: tensor, y: tensor, WIDTH: constexpr, C: constexpr
) -> tensor:
    """rescale · sums + factor · x · y. Sums leave the tensor cores at every step, or their rounding would add up."""
    if C.piece:
        for first in range(0, WIDTH, C.piece):
            channels = channels_at(first + tl.arange(0, piece_width(WIDTH, C.piece)), WIDTH, C.span)
            piece, earlier = load_piece(y[3], first, WIDTH, C), load_sums(sums, result, channels, WIDTH)
            store_floats(*result, channels, tl.fma(product(x, piece, C), factor, earlier * rescale), WIDTH)
        tl.debug_barrier()
        return result[1][3]
    elif C.of == OUTPUT:
        return tl.fma(sums, rescale, product(x, y, C))
    else:
        return tl.fma(product(x, y, C), factor, sums)


@triton.jit
def add_gradient(sums: tensor, result: tensor, x: tensor, y: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    if C.full_range:
        return add_product(sums, result, 1.0, 1.0, (x, x), y, WIDTH, C)
    else:
        x, unit = scale_rows(x)
        return add_product(sums, result, 1.0, (unit * y[2])[:, None], split(x), y, WIDTH, C)


@triton.jit
def store_sums(sums: tensor, result: tensor, factor: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    """Returns their first channels, without the factor."""
    COUNT: constexpr = min(padded_width(WIDTH), 128)
    for first in tl.static_range((WIDTH - 1) // COUNT * COUNT, -1, -COUNT):
        channels = channels_at(first + tl.arange(0, COUNT), WIDTH, C.span)
        piece = load_sums(sums, result, channels, WIDTH) if C.piece else sums
        store_floats(*result, channels, piece * factor, WIDTH)
    return piece


@triton.jit
def output(operands: tensor, a: Arguments, tile: tensor, C: constexpr) -> None:
    q_place, _, start, begin, end = tile
    q = load_tile(operands, a, 0, tile, start, C.rows, C)
    rows = start + tl.arange(0, C.rows)
    shift, weight_sum = tl.full((C.rows,), LOWEST, tl.float32), tl.zeros((C.rows,), tl.float32)
    total, result, unit = new_sums(C.value_head, C), (a.results[0], q_place, rows), 1.0
    for first in range(begin, end, C.step):
        k = load_tile(operands, a, 1, tile, first, C.step, C)
        queries, keys = rows[:, None], (first + tl.arange(0, C.step))[None, :]
        bias, where = load_bias(a.bias, q_place, queries, keys, a.bias_keys), (start, first, queries, keys)
        weights, rescale, shift, weight_sum = softmax_step(
            scores(q, k, C.head, C), q[2] * k[2], bias, shift, weight_sum, a, where, C
        )
        v = load_tile(operands, a, 2, tile, first, C.step, C)
        if C.full_range:
            halves = weights, weights
        else:
            halves, rescale, unit = split(weights), rescale * (unit * inverse(v[2])), v[2]
        total = add_product(total, result, rescale[:, None], 1.0, halves, v, C.value_head, C)
    factor = unit * normaliser(a, q_place, rows, shift, weight_sum)
    sample = store_sums(total, result, factor[:, None], C.value_head, C)
    if not C.full_range:
        mark_inexact_rows(a, tile, rows, sample * unit, weight_sum, C)


@triton.jit
def query_gradient(operands: tensor, a: Arguments, tile: tensor, C: constexpr) -> None:
    q_place, _, start, begin, end = tile
    q = load_tile(operands, a, 0, tile, start, C.rows, C)
    grad = load_tile(operands, a, 3, tile, start, C.rows, C)
    rows, terms = start + tl.arange(0, C.rows), terms_at(a, q_place, start, C.rows)
    lse, unit, delta = load_terms(terms, C)
    dq, result = new_sums(C.head, C), (a.results[0], q_place, rows)
    weight_sum, ds_sum = tl.zeros_like(lse), tl.zeros_like(lse)
    for first in range(begin, end, C.step):
        k = load_tile(operands, a, 1, tile, first, C.step, C)
        v = load_tile(operands, a, 2, tile, first, C.step, C)
        queries, keys = rows[:, None], (first + tl.arange(0, C.step))[None, :]
        bias, where = load_bias(a.bias, q_place, queries, keys, a.bias_keys), (start, first, queries, keys)
        p = softmax_again(scores(q, k, C.head, C), q[2] * k[2], bias, lse[:, None], a, where, C)
        ds = p * (scores(grad, v, C.value_head, C) * (v[2] * grad[2]) - delta[:, None])
        weight_sum, ds_sum = weight_sum + tl.sum(p, 1), ds_sum + tl.sum(ds, 1)
        if len(a.results) == 2:
            store_scores(a.results[1], q_place, queries, keys, a.bias_keys, ds * unit[:, None])
        dq = add_gradient(dq, result, ds, k, C.head, C)
    unit = correct_terms(terms, unit, delta, weight_sum, ds_sum)
    store_sums(dq, result, (unit * a.scale)[:, None], C.head, C)


@triton.jit
def key_value_gradients(operands: tensor, a: Arguments, tile: tensor, C: constexpr) -> None:
    """From one head of queries."""
    q_place, _, start, begin, end = tile
    k = load_tile(operands, a, 1, tile, start, C.rows, C)
    v = load_tile(operands, a, 2, tile, start, C.rows, C)
    place, rows = (q_place[0], q_place[1], q_place[2], a.keys), start + tl.arange(0, C.rows)
    dk, dk_result = new_sums(C.head, C), (a.results[0], place, rows)
    dv, dv_result = new_sums(C.value_head, C), (a.results[1], place, rows)
    for first in range(begin, end, C.step):
        q = load_tile(operands, a, 0, tile, first, C.step, C)
        grad = load_tile(operands, a, 3, tile, first, C.step, C)
        terms = terms_at(a, q_place, first, C.step)[None, :]
        queries, keys = (first + tl.arange(0, C.step))[None, :], rows[:, None]
        bias, where = load_bias(a.bias, q_place, queries, keys, a.bias_keys), (start, first, queries, keys)
        p = softmax_again(scores(k, q, C.head, C), q[2] * k[2], bias, tl.load(terms), a, where, C)
        inside = queries < a.queries  # the queries' pass may have shorter tiles, and leave the padding's terms unset
        p *= tl.load(terms + BLOCK, inside, 0.0)
        dv = add_gradient(dv, dv_result, p, grad, C.value_head, C)
        ds = p * (scores(v, grad, C.value_head, C) * (v[2] * grad[2]) - tl.load(terms + 2 * BLOCK, inside, 0.0))
        dk = add_gradient(dk, dk_result, ds, q, C.head, C)
    store_sums(dk, dk_result, a.scale, C.head, C)
    store_sums(dv, dv_result, 1.0, C.value_head, C)


@triton.jit
def compute(operands: tensor, a: Arguments, tile: tensor, C: constexpr) -> None:
    if C.of == OUTPUT:
        output(operands, a, tile, C)
    elif C.of == QUERIES:
        query_gradient(operands, a, tile, C)
    else:
        key_value_gradients(operands, a, tile, C)


@triton.jit(repr=kernel_name, do_not_specialize=["all_heads", "heads", "group", "queries", "keys", "causal"])
def attention_portable(
    operands: tensor,
    units: tensor,
    bias: tensor,
    results: tensor,
    state: tensor,
    all_heads: tensor,
    heads: tensor,
    group: tensor,
    queries: tensor,
    keys: tensor,
    bias_keys: tensor,
    causal: tensor,
    scale: tensor,
    logit_scale: tensor,
    C: constexpr,
) -> None:
    a = Arguments(
        units, bias, results, state, all_heads, heads, group, queries, keys, bias_keys, causal, scale, logit_scale
    )
    if C.full_range:
        index, tiles = tl.program_id(0), all_heads * tile_count(a, C.of, C.rows) * tl.load(state)
        while index < tiles:
            tile = tile_at(index, a, C.of, C.rows, C.step)
            if needs_full_range(a, tile, tl.arange(0, C.rows), C.of):
                compute(operands, a, tile, C)
            index = next_tile(index, a, C)
    else:
        tile = tile_at(tl.program_id(0), a, C.of, C.rows, C.step)
        if halves_suffice(state, tile[0], tile[1], scale):
            compute(operands, a, tile, C)
        else:
            tl.store(state, 1)
