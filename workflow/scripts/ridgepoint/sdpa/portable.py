"""The kernel in plain Triton: for any card, for the interpreter, and for the full-range path.

No sum crosses programs, so every call gives the same bits. With FULL_RANGE it reads the caller's FP32 and multiplies
without scales, and only in the tiles that the guard has refused.
"""

from __future__ import annotations

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from .halves import (
    BELOW_TOP,
    BLOCK,
    halves_addresses,
    halves_suffice,
    inverse,
    load_floats,
    padded_row,
    padded_width,
    split,
    split_rows,
    store_floats,
    terms_offset,
    unit_at,
)
from .softmax import (
    KEYS,
    LOWEST,
    OUTPUT,
    QUERIES,
    Arguments,
    correct_terms,
    kernel_name,
    load_bias,
    mark_inexact_rows,
    normaliser,
    softmax_again,
    softmax_step,
    store_scores,
    tile_at,
    tile_count,
)

# Three BF16 parts have FP32's range and all its bits. The interpreter lacks that product, and multiplies in FP32.
FULL_PRECISION = constexpr("ieee" if triton.knobs.runtime.interpret else "bf16x6")


@triton.constexpr_function
def programs_of_tile(of: int, head: int, value_head: int) -> int:
    """The gradients of wide keys and of their values do not fit one block."""
    return 2 if of == KEYS and max(head, value_head) > 128 else 1


@triton.constexpr_function
def piece_width(width: int) -> int:
    """Heads over 128 are loaded and multiplied in pieces."""
    return padded_width(width) if width <= 128 else 64


@triton.jit
def load_halves(source: tensor, first: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    """Of the piece that begins at that channel."""
    operand, place, start, rows = source
    channels = first + tl.arange(0, piece_width(WIDTH))
    if C.full_range:
        x = load_floats(operand, place, start + rows, channels, WIDTH)
        return x, x
    else:
        pointers = halves_addresses(operand, padded_row(place, start), rows.shape[0], channels, padded_width(WIDTH))
        return tl.load(pointers), tl.load(pointers + padded_width(WIDTH))


@triton.jit
def load_tile(
    operands: tensor, a: Arguments, OPERAND: constexpr, tile: tensor, start: tensor, ROWS: constexpr, C: constexpr
) -> tensor:
    """The first piece's high and low halves, their unit, where to find the others, and those that stay loaded."""
    WIDTH: constexpr = C.head if OPERAND < 2 else C.value_head
    place = tile[1] if OPERAND == 1 or OPERAND == 2 else tile[0]
    source = (operands[OPERAND], place, start, tl.arange(0, ROWS))
    high, low = load_halves(source, 0, WIDTH, C)
    unit = 1.0 if C.full_range else BELOW_TOP if OPERAND == 3 else unit_at(a.units[OPERAND], place, start)
    held: tensor = ()
    if C.held and C.head > 128 and C.value_head > 128 and (1 if C.of == KEYS else 0) == OPERAND:
        for first in tl.static_range(0, WIDTH, piece_width(WIDTH)):
            held += (load_halves(source, first, WIDTH, C),)
    return high, low, unit, source, held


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
def transposed_piece(y: tensor, first: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    high, low = load_halves(y[3], first, WIDTH, C)
    return tl.trans(high), tl.trans(low)


@triton.jit
def scores(x: tensor, y: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    if WIDTH <= 128:
        return product(x, (tl.trans(y[0]), tl.trans(y[1])), C)
    else:
        total = tl.zeros((x[0].shape[0], y[0].shape[0]), tl.float32)
        if len(x[4]) > 0:
            for i in tl.static_range(len(x[4])):
                piece = transposed_piece(y, i * piece_width(WIDTH), WIDTH, C)
                total = tl.fma(product(x[4][i], piece, C), 1.0, total)
        else:
            for first in range(0, WIDTH, piece_width(WIDTH)):
                own = load_halves(x[3], first, WIDTH, C)
                total = tl.fma(product(own, transposed_piece(y, first, WIDTH, C), C), 1.0, total)
        return total


@triton.jit
def new_pieces(WIDTH: constexpr, C: constexpr) -> tensor:
    pieces: tensor = ()
    for _ in tl.static_range(0, WIDTH, piece_width(WIDTH)):
        pieces += (tl.zeros((C.rows, piece_width(WIDTH)), tl.float32),)
    return pieces


@triton.jit
def piece_product(x: tensor, y: tensor, PIECE: constexpr, WIDTH: constexpr, C: constexpr) -> tensor:
    """Its sum leaves the tensor cores at every step, or their rounding would add up."""
    if WIDTH <= 128:
        return product(x, y, C)
    else:
        return product(x, load_halves(y[3], PIECE * piece_width(WIDTH), WIDTH, C), C)


@triton.jit
def add_product(pieces: tensor, x: tensor, y: tensor, WIDTH: constexpr, C: constexpr) -> tensor:
    if C.full_range:
        halves, factor = (x, x), 1.0
    else:
        halves, unit = split_rows(x)
        factor = (unit * y[2])[:, None]
    added: tensor = ()
    for i in tl.static_range(len(pieces)):
        added += (tl.fma(piece_product(halves, y, i, WIDTH, C), factor, pieces[i]),)
    return added


@triton.jit
def store_pieces(view: tensor, place: tensor, rows: tensor, pieces: tensor, factor: tensor, WIDTH: constexpr) -> None:
    for i in tl.static_range(len(pieces)):
        channels = i * piece_width(WIDTH) + tl.arange(0, piece_width(WIDTH))
        store_floats(view, place, rows, channels, pieces[i] * factor, WIDTH)


@triton.jit
def output(operands: tensor, a: Arguments, tile: tensor, good: tensor, C: constexpr) -> None:
    q_place, k_place, start, begin, end = tile
    q = load_tile(operands, a, 0, tile, start, C.rows, C)
    rows = start + tl.arange(0, C.rows)
    shift, weight_sum = tl.full((C.rows,), LOWEST, tl.float32), tl.zeros((C.rows,), tl.float32)
    total, unit = new_pieces(C.value_head, C), 1.0
    for first in range(0, tl.where(good, end, begin), C.step):
        k = load_tile(operands, a, 1, tile, first, C.step, C)
        queries, keys = rows[:, None], (first + tl.arange(0, C.step))[None, :]
        bias, where = load_bias(a.bias, q_place, queries, keys, a.bias_keys), (start, first, queries, keys)
        weights, rescale, shift, weight_sum = softmax_step(
            scores(q, k, C.head, C), q[2] * k[2], bias, shift, weight_sum, a, where, C.full_range
        )
        v = load_tile(operands, a, 2, tile, first, C.step, C)
        if C.full_range:
            halves = weights, weights
        else:
            halves, rescale, unit = split(weights), rescale * (unit * inverse(v[2])), v[2]
        added: tensor = ()
        for i in tl.static_range(len(total)):
            added += (tl.fma(total[i], rescale[:, None], piece_product(halves, v, i, C.value_head, C)),)
        total = added
    factor = unit * normaliser(a, q_place, rows, shift, weight_sum)
    store_pieces(a.results[0], q_place, rows, total, factor[:, None], C.value_head)
    if not C.full_range:
        size = tl.sum(tl.abs(total[0]), 1) * (unit / min(C.value_head, piece_width(C.value_head)))
        mark_inexact_rows(a, (q_place, k_place), rows, size, weight_sum, good)


@triton.jit
def query_gradient(operands: tensor, a: Arguments, tile: tensor, good: tensor, C: constexpr) -> None:
    q_place, _, start, begin, end = tile
    q = load_tile(operands, a, 0, tile, start, C.rows, C)
    grad = load_tile(operands, a, 3, tile, start, C.rows, C)
    rows, terms = start + tl.arange(0, C.rows), terms_at(a, q_place, start, C.rows)
    lse, delta = tl.load(terms), tl.load(terms + (5 if C.full_range else 4) * BLOCK)
    unit = tl.full((C.rows,), 1.0, tl.float32) if C.full_range else tl.load(terms + 3 * BLOCK)
    dq, weight_sum, ds_sum = new_pieces(C.head, C), tl.zeros_like(lse), tl.zeros_like(lse)
    for first in range(0, tl.where(good, end, begin), C.step):
        k = load_tile(operands, a, 1, tile, first, C.step, C)
        v = load_tile(operands, a, 2, tile, first, C.step, C)
        queries, keys = rows[:, None], (first + tl.arange(0, C.step))[None, :]
        bias, where = load_bias(a.bias, q_place, queries, keys, a.bias_keys), (start, first, queries, keys)
        p = softmax_again(scores(q, k, C.head, C), q[2] * k[2], bias, lse[:, None], a, where, C.of, C.full_range)
        ds = p * (scores(grad, v, C.value_head, C) * (v[2] * grad[2]) - delta[:, None])
        weight_sum, ds_sum = weight_sum + tl.sum(p, 1), ds_sum + tl.sum(ds, 1)
        if len(a.results) == 2:
            store_scores(a.results[1], q_place, queries, keys, a.bias_keys, ds * unit[:, None])
        dq = add_product(dq, ds, k, C.head, C)
    unit = correct_terms(terms, unit, delta, weight_sum, ds_sum)
    store_pieces(a.results[0], q_place, rows, dq, (unit * a.scale)[:, None], C.head)


@triton.jit
def key_value_gradients(
    operands: tensor, a: Arguments, tile: tensor, good: tensor, DK: constexpr, DV: constexpr, C: constexpr
) -> None:
    """From one head of queries."""
    q_place, _, start, begin, end = tile
    k = load_tile(operands, a, 1, tile, start, C.rows, C)
    v = load_tile(operands, a, 2, tile, start, C.rows, C)
    rows = start + tl.arange(0, C.rows)
    dk, dv = new_pieces(C.head, C), new_pieces(C.value_head, C)
    for first in range(begin, tl.where(good, end, begin), C.step):
        q = load_tile(operands, a, 0, tile, first, C.step, C)
        grad = load_tile(operands, a, 3, tile, first, C.step, C)
        terms = terms_at(a, q_place, first, C.step)[None, :]
        queries, keys = (first + tl.arange(0, C.step))[None, :], rows[:, None]
        bias, where = load_bias(a.bias, q_place, queries, keys, a.bias_keys), (start, first, queries, keys)
        p = softmax_again(scores(k, q, C.head, C), q[2] * k[2], bias, tl.load(terms), a, where, C.of, C.full_range)
        p *= tl.load(terms + BLOCK)
        if DV:
            dv = add_product(dv, p, grad, C.value_head, C)
        if DK:
            ds = p * (scores(v, grad, C.value_head, C) * (v[2] * grad[2]) - tl.load(terms + 2 * BLOCK))
            dk = add_product(dk, ds, q, C.head, C)
    place = (q_place[0], q_place[1], q_place[2], a.keys)
    if DK:
        store_pieces(a.results[0], place, rows, dk, a.scale, C.head)
    if DV:
        store_pieces(a.results[1], place, rows, dv, 1.0, C.value_head)


@triton.jit
def compute(operands: tensor, a: Arguments, tile: tensor, program: tensor, good: tensor, C: constexpr) -> None:
    if C.of == OUTPUT:
        output(operands, a, tile, good, C)
    elif C.of == QUERIES:
        query_gradient(operands, a, tile, good, C)
    elif programs_of_tile(C.of, C.head, C.value_head) == 1:
        key_value_gradients(operands, a, tile, good, True, True, C)
    elif program == 0:
        key_value_gradients(operands, a, tile, good, True, False, C)
    else:
        key_value_gradients(operands, a, tile, good, False, True, C)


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
    C: constexpr,
) -> None:
    a = Arguments(units, bias, results, state, all_heads, heads, group, queries, keys, bias_keys, causal, scale)
    PROGRAMS: constexpr = programs_of_tile(C.of, C.head, C.value_head)
    if C.full_range:
        tiles = all_heads * tile_count(a, C.of, C.rows)
        for index in range(tl.program_id(0), tiles * PROGRAMS * tl.load(state), tl.num_programs(0)):
            # The longer programs go first, and every block gets its share of them.
            tile = tile_at(index % tiles, a, C.of, C.rows, C.step)
            if C.of == OUTPUT:
                refused = tl.max(tl.load(results[2] + padded_row(tile[0], tile[2]) + tl.arange(0, C.rows))) != 0
            else:
                refused = ~halves_suffice(state, tile[0], tile[1], scale)
            if refused:
                compute(operands, a, tile, index // tiles, True, C)
    else:
        tile = tile_at(tl.program_id(0) // PROGRAMS, a, C.of, C.rows, C.step)
        good = halves_suffice(state, tile[0], tile[1], scale)
        tl.store(state, 1, ~good)
        compute(operands, a, tile, tl.program_id(0) % PROGRAMS, good, C)
