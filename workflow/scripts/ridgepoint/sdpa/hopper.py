"""The kernel for Hopper, in Gluon, which can overlap products with the softmax where plain Triton waits for each.

One block stays on each SM. A producer brings the operands, and two warpgroups take 64 rows each, or where shared memory
is too small for that, the same 64 rows and half of the channels each.
"""

from __future__ import annotations

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language import constexpr, tensor

from .halves import head_address, inverse, store_floats, terms_offset
from .order import channels_at
from .producer import produce, take_residents
from .rings import (
    barriers,
    new_mailbox,
    new_ring,
    receive,
    release,
    skip_steps,
    streamed,
    term_in,
    tile_in,
    wait_until_full,
)
from .softmax import (
    KEYS,
    LOWEST,
    OUTPUT,
    QUERIES,
    VALUES,
    Arguments,
    correct_terms,
    kernel_name,
    load_bias,
    load_terms,
    mark_inexact_rows,
    normaliser,
    softmax_again,
    softmax_step,
    store_scores,
    unit_of,
)
from .wgmma import (
    ROWS,
    add_product,
    add_up,
    as_operand,
    buffers,
    finish_with,
    first_channel,
    join,
    new_pieces,
    rows_layout,
    settled,
    share,
    start_product,
    start_scores,
    sums_layout,
    swap_buffers,
    zeros,
)


@gluon.jit
def row_range(start: tensor, COLUMNS: constexpr) -> tensor:
    return start + gl.arange(0, ROWS, rows_layout(COLUMNS))


@gluon.jit
def column_range(start: tensor, COLUMNS: constexpr) -> tensor:
    """Only bits 1 and 2 differ between threads. Said so, a thread's columns take one register instead of one each."""
    columns = gl.arange(0, COLUMNS, gl.SliceLayout(0, sums_layout(COLUMNS)))
    return gl.max_contiguous(gl.multiple_of((start + (columns & 6)) + (columns & ~6), 2), 2)


@gluon.jit
def paired(view: tensor, place: tensor) -> tensor:
    """A view of one head, known to hold aligned pairs. A warp partition forgets the alignment of arguments."""
    PAIR: constexpr = view[0].dtype.element_ty.primitive_bitwidth // 4
    return gl.multiple_of(head_address(view, place), PAIR), 0, 0, view[3] // 2 * 2, 1


@gluon.jit
def store_pieces(
    view: tensor,
    place: tensor,
    start: tensor,
    pieces: tensor,
    factor: tensor,
    WIDTH: constexpr,
    GROUP: constexpr,
    C: constexpr,
) -> None:
    COLUMNS: constexpr = pieces[0].shape[1]
    target = view if WIDTH % 2 else paired(view, place)
    for i in gl.static_range(len(pieces)):
        columns = column_range(first_channel(WIDTH, C.rows, GROUP) + i * COLUMNS, COLUMNS)
        store_floats(
            target, place, row_range(start, COLUMNS), channels_at(columns, WIDTH, C.span), pieces[i] * factor, WIDTH
        )


@gluon.jit
def score_places(a: Arguments, place: tensor, start: tensor, first: tensor, C: constexpr) -> tensor:
    """Where a tile of scores lies, and its bias."""
    rows, columns = row_range(start, C.step)[:, None], column_range(first, C.step)[None, :]
    queries, keys = (columns, rows) if C.of >= KEYS else (rows, columns)
    if C.paired_bias:
        return (start, first, queries, keys), load_bias(paired(a.bias, place), place, queries, keys, a.keys // 2 * 2)
    else:
        return (start, first, queries, keys), load_bias(a.bias, place, queries, keys, a.keys)


@gluon.jit
def release_residents(own: tensor, tiles: tensor, AT_END: constexpr, C: constexpr) -> None:
    """At the tile's start, unless the producer would overwrite halves that are read from shared memory."""
    if (C.held < 2 and not C.full_range) == AT_END:
        release(own, tiles)


@gluon.jit
def output(
    residents: tensor,
    rings: tensor,
    a: Arguments,
    tile: tensor,
    tiles: tensor,
    turn: tensor,
    GROUP: constexpr,
    C: constexpr,
) -> tensor:
    """A step's softmax runs beside the product of the step before."""
    q_place, k_place, start, begin, end = tile
    own, k_ring, v_ring, _, swap = rings
    WIDTH: constexpr = share(C.value_head, C.rows, GROUP)
    q, q_unit = residents[0], unit_of(a, 0, q_place, start, C)
    shift = gl.full((ROWS,), LOWEST, gl.float32, rows_layout(C.step))
    weight_sum, total = gl.zeros_like(shift), zeros(WIDTH)
    logits = start_scores(q, own[0][0], streamed(k_ring, turn, C.head, GROUP, C), turn, GROUP, C)
    where, bias = score_places(a, q_place, start, begin, C)
    k_unit, unit = unit_of(a, 1, k_place, begin, C), unit_of(a, 2, k_place, begin, C)
    opening = join(add_up(logits, 0, C), swap, turn & 1, GROUP, C)
    weights, rescale, shift, weight_sum = softmax_step(opening, q_unit * k_unit, bias, shift, weight_sum, a, where, C)
    release(k_ring, turn)
    p = as_operand(weights, WIDTH, C)
    for first in range(C.step, end, C.step):
        logits = start_scores(q, own[0][0], streamed(k_ring, turn + 1, C.head, GROUP, C), turn, GROUP, C)
        if len(logits) > 1:  # there are no registers for both chunks beside the next product
            products = settled(add_up(logits, 0, C), turn)
        part = start_product(p, streamed(v_ring, turn, C.value_head, GROUP, C), C)
        where, bias = score_places(a, q_place, start, first, C)
        k_unit, v_unit = unit_of(a, 1, k_place, first, C), unit_of(a, 2, k_place, first, C)
        products = join(products if len(logits) > 1 else add_up(logits, 1, C), swap, (turn + 1) & 1, GROUP, C)
        release(k_ring, turn + 1)
        weights, next_rescale, shift, weight_sum = softmax_step(
            products, q_unit * k_unit, bias, shift, weight_sum, a, where, C
        )
        wait_until_full(v_ring, turn)  # it is full; but ptxas cannot move the next wait up past this loop
        total = gl.fma(total, gl.convert_layout(rescale, rows_layout(WIDTH))[:, None], finish_with(part, p))
        release(v_ring, turn)
        p, rescale, unit = as_operand(weights, WIDTH, C), next_rescale * (unit * inverse(v_unit)), v_unit
        turn += 1
    part = start_product(p, streamed(v_ring, turn, C.value_head, GROUP, C), C)
    release_residents(own, tiles, True, C)
    total = gl.fma(total, gl.convert_layout(rescale, rows_layout(WIDTH))[:, None], finish_with(part, p)) * unit
    release(v_ring, turn)
    rows = row_range(start, WIDTH)
    shift, weight_sum = gl.convert_layout(shift, rows_layout(WIDTH)), gl.convert_layout(weight_sum, rows_layout(WIDTH))
    factor = normaliser(a, q_place, rows, shift, weight_sum)
    store_pieces(a.results[0], q_place, start, (total,), factor[:, None], C.value_head, GROUP, C)
    if first_channel(C.value_head, C.rows, GROUP) == 0 and not C.full_range:
        mark_inexact_rows(a, tile, rows, total, weight_sum, C)
    return turn + 1


@gluon.jit
def query_gradient(
    residents: tensor,
    rings: tensor,
    a: Arguments,
    tile: tensor,
    tiles: tensor,
    turn: tensor,
    GROUP: constexpr,
    C: constexpr,
) -> tensor:
    q_place, k_place, start, begin, end = tile
    own, k_ring, v_ring, _, swap = rings
    q, grad = residents
    q_unit, grad_unit = unit_of(a, 0, q_place, start, C), unit_of(a, 3, q_place, start, C)
    terms = a.units[3] + row_range(terms_offset(q_place, start), C.step)
    lse, unit, delta = load_terms(terms, C)
    dq, weight_sum, ds_sum = new_pieces(C.head, GROUP, C), gl.zeros_like(lse), gl.zeros_like(lse)
    for first in range(begin, end, C.step):
        k = streamed(k_ring, turn, C.head, GROUP, C)
        logits = start_scores(q, own[0][0], k, turn, GROUP, C)
        dp = start_scores(grad, own[0][1], streamed(v_ring, turn, C.value_head, GROUP, C), turn, GROUP, C)
        where, bias = score_places(a, q_place, start, first, C)
        k_unit, v_unit = unit_of(a, 1, k_place, first, C), unit_of(a, 2, k_place, first, C)
        products = join(add_up(logits, len(dp), C), swap, 0, GROUP, C)
        p = softmax_again(products, q_unit * k_unit, bias, lse[:, None], a, where, C)
        weight_sum += gl.sum(p, 1)
        ds = p * (join(add_up(dp, 0, C), swap, 1, GROUP, C) * (v_unit * grad_unit) - delta[:, None])
        release(v_ring, turn)
        ds_sum += gl.sum(ds, 1)
        if len(a.results) == 2:  # its rows are padded, so a last pair may be stored whole
            store_scores(
                paired(a.results[1], q_place), q_place, where[2], where[3], (a.keys + 1) // 2 * 2, ds * unit[:, None]
            )
        dq = add_product(dq, ds, k, k_unit, turn, C)
        release(k_ring, turn)
        turn += 1
    release_residents(own, tiles, True, C)
    unit = correct_terms(terms, unit, delta, weight_sum, ds_sum)
    factor = gl.convert_layout(unit * a.scale, rows_layout(dq[0].shape[1]))
    store_pieces(a.results[0], q_place, start, dq, factor[:, None], C.head, GROUP, C)
    return turn


@gluon.jit
def query_term(terms: tensor, stage: tensor, TERM: constexpr, C: constexpr) -> tensor:
    return term_in(terms, stage, TERM).load(gl.SliceLayout(0, sums_layout(C.step)))[None, :]


@gluon.jit
def key_value_gradients(
    residents: tensor,
    rings: tensor,
    a: Arguments,
    tile: tensor,
    tiles: tensor,
    turn: tensor,
    GROUP: constexpr,
    C: constexpr,
) -> tensor:
    """Both, or in a pass of its own the one that `a.results` has."""
    DK: constexpr = C.of == KEYS
    DV: constexpr = C.of == VALUES or len(a.results) == 2
    q_place, k_place, start, begin, end = tile
    own, q_ring, grad_ring, terms, swap = rings
    k_unit, v_unit = unit_of(a, 1, k_place, start, C), unit_of(a, 2, k_place, start, C)
    dk, dv = new_pieces(C.head, GROUP, C), new_pieces(C.value_head, GROUP, C)
    for first in range(begin, end, C.step):
        q, stage = streamed(q_ring, turn, C.head, GROUP, C), turn % C.stages
        logits = start_scores(residents[0], own[0][0], q, turn, GROUP, C)
        grad = streamed(grad_ring, turn, C.value_head, GROUP, C)
        dp = start_scores(residents[1], own[0][1], grad, turn, GROUP, C) if DK else ()
        where, bias = score_places(a, q_place, start, first, C)
        q_unit, grad_unit = unit_of(a, 0, q_place, first, C), unit_of(a, 3, q_place, first, C)
        products = join(add_up(logits, len(dp), C), swap, 0 if DK else turn & 1, GROUP, C)
        p = softmax_again(products, q_unit * k_unit, bias, query_term(terms, stage, 0, C), a, where, C)
        p *= query_term(terms, stage, 1, C)
        if DK:
            products = join(add_up(dp, 0, C), swap, 1, GROUP, C)
            ds = settled(p * (products * (v_unit * grad_unit) - query_term(terms, stage, 2, C)), turn)
        if DV:
            dv = add_product(dv, p, grad, grad_unit, turn, C)
        release(grad_ring, turn)
        if DK:
            dk = add_product(dk, ds, q, q_unit, turn, C)
        release(q_ring, turn)
        turn += 1
    release_residents(own, tiles, True, C)
    place = (q_place[0], q_place[1], q_place[2], a.keys)
    if DK:
        store_pieces(a.results[0], place, start, dk, a.scale, C.head, GROUP, C)
    if DV:
        store_pieces(a.results[len(a.results) - 1], place, start, dv, 1.0, C.value_head, GROUP, C)
    return turn


@gluon.jit
def consume(views: tensor, rings: tensor, mailbox: tensor, a: Arguments, GROUP: constexpr, C: constexpr) -> None:
    tiles, turn = gl.to_tensor(0), gl.to_tensor(0)
    message = receive(rings[0], mailbox, tiles)
    while message[0] >= 0:
        tile, begin, end = tile_in(message, a, GROUP, C), message[6], message[7]
        residents = take_residents(views, rings[0][0], tile, GROUP, C)
        release_residents(rings[0], tiles, False, C)
        if C.of >= KEYS and C.rows > ROWS and GROUP == 1:
            turn = skip_steps(rings, turn, begin, gl.minimum(tile[3], tile[4]), C)
        if C.of == OUTPUT:
            turn = output(residents, rings, a, tile, tiles, turn, GROUP, C)
        elif C.of == QUERIES:
            turn = query_gradient(residents, rings, a, tile, tiles, turn, GROUP, C)
        else:
            turn = key_value_gradients(residents, rings, a, tile, tiles, turn, GROUP, C)
        if C.of < KEYS and C.rows > ROWS:
            turn = skip_steps(rings, turn, (tile[4] + C.step - 1) // C.step * C.step, end, C)
        tiles += 1
        message = receive(rings[0], mailbox, tiles)


@gluon.jit(repr=kernel_name, do_not_specialize=["all_heads", "heads", "group", "queries", "keys", "causal"])
def attention_hopper(
    q: tensor,
    k: tensor,
    v: tensor,
    grad: tensor,
    terms: tensor,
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
    residents = (q,) if C.of == OUTPUT else (q, grad) if C.of == QUERIES else (k, v) if C.of == KEYS else (k,)
    streams = (q, grad, terms) if C.of >= KEYS else (k, v)
    # Not sooner: Triton loses the arguments' strides of 1 at a branch.
    if C.full_range and state is not None:  # noqa: SIM102 (decided when compiling)
        if gl.load(state) == 0:
            return
    mailbox = new_mailbox()
    memory: tensor = ()
    for i in gl.static_range(len(residents)):
        memory += (buffers(C.rows // ROWS, ROWS, C.value_head if i else C.head, C.held * C.full_range, C),)
    terms_memory = (
        gl.allocate_shared_memory(gl.float32, [6 * C.stages, C.step], terms.layout) if C.of >= KEYS else mailbox
    )
    rings = (
        new_ring(memory, 1),
        new_ring(buffers(C.stages, C.step, C.head, 0, C), C.stages),
        new_ring(buffers(C.stages - C.fewer, C.step, C.value_head, 0, C), C.stages - C.fewer),
        terms_memory,
        (barriers(1, 2), swap_buffers(C)) if C.rows == ROWS else (),
    )
    gl.warp_specialize(
        [
            (consume, (residents if C.full_range else (), rings, mailbox, a, constexpr(0), C)),
            (consume, (residents if C.full_range else (), rings, mailbox, a, constexpr(1), C)),
            (produce, ((residents, streams), rings, mailbox, a, C)),
        ],
        [4, 4 if C.full_range else 1],
        [C.registers, 504 - 2 * C.registers],
    )
