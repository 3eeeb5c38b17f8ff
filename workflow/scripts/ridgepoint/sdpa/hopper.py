"""The kernel for Hopper, in Gluon, which can overlap products with the softmax where plain Triton waits for each.

One block stays on each SM. A producer warp draws tiles from a counter and loads their operands by TMA, and two
warpgroups take 64 rows each, or where heads are too wide for that, the same 64 rows and half of the channels each.
 An operand is *resident* for a tile, or *streamed* through a ring of stages.

With `splits`, a head is a single tile of two steps, and the warpgroups split its FP32 into shared memory themselves.
"""

from __future__ import annotations

from typing import Any

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language import constexpr, tensor
from triton.experimental.gluon.language.nvidia.hopper import (
    fence_async_shared,
    mbarrier,
    tma,
    warpgroup_mma,
    warpgroup_mma_wait,
)
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from .halves import (
    BELOW_TOP,
    BLOCK,
    addresses,
    halves_suffice,
    head_address,
    inverse,
    load_floats,
    padded_row,
    padded_width,
    split,
    split_block,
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

ROWS = constexpr(64)  # of a warpgroup
LOGIT_CHUNK, VALUE_CHUNK = constexpr(128), constexpr(64)  # the most channels in one tensor sum: of Q·K, and of dO·V


@gluon.constexpr_function
def sums_layout(columns: int) -> gl.NVMMADistributedLayout:
    return gl.NVMMADistributedLayout([3, 0], [4, 1], [16, columns, 16])


@gluon.constexpr_function
def rows_layout(columns: int) -> gl.SliceLayout:
    return gl.SliceLayout(1, sums_layout(columns))


@gluon.constexpr_function
def operand_layout(columns: int) -> gl.DotOperandLayout:
    return gl.DotOperandLayout(0, sums_layout(columns), 2)


@gluon.constexpr_function
def share(width: int, rows: int) -> int:
    """The channels of a result that a warpgroup sums."""
    return padded_width(width) * rows // 128


@gluon.constexpr_function
def first_channel(width: int, rows: int, group: int) -> int:
    return group * (padded_width(width) - share(width, rows))


@gluon.jit
def row_range(start: tensor, COLUMNS: constexpr) -> tensor:
    return start + gl.arange(0, ROWS, rows_layout(COLUMNS))


@gluon.jit
def column_range(start: tensor, COLUMNS: constexpr) -> tensor:
    """Only bits 1 and 2 differ between threads. Said so, a thread's columns take one register instead of one each."""
    columns = gl.arange(0, COLUMNS, gl.SliceLayout(0, sums_layout(COLUMNS)))
    return gl.max_contiguous(gl.multiple_of((start + (columns & 6)) + (columns & ~6), 2), 2)


@gluon.jit
def zeros(COLUMNS: constexpr) -> tensor:
    return gl.zeros((ROWS, COLUMNS), gl.float32, sums_layout(COLUMNS))


@gluon.constexpr_function
def halves_layout(width: int) -> gl.NVMMASharedLayout:
    return gl.NVMMASharedLayout(min(128, 2 * padded_width(width)), 16)


@gluon.jit
def buffers(COUNT: constexpr, TOKENS: constexpr, WIDTH: constexpr) -> tensor:
    """For that many tiles' high and low halves."""
    return gl.allocate_shared_memory(gl.float16, [2 * COUNT, TOKENS, padded_width(WIDTH)], halves_layout(WIDTH))


@gluon.jit
def barriers(COUNT: constexpr, ARRIVALS: constexpr) -> tensor:
    made = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for i in gl.static_range(COUNT):
        mbarrier.init(made.index(i), ARRIVALS)
    return made


@gluon.jit
def new_ring(memory: tensor, STAGES: constexpr) -> tensor:
    """Its memory, the barriers that say a stage is full, and those that say it is free."""
    return memory, barriers(STAGES, 1), barriers(STAGES, 2)


@gluon.jit
def wait_until_free(ring: tensor, turn: tensor) -> tensor:
    stage = turn % ring[1].shape[0]
    mbarrier.wait(ring[2].index(stage), (turn // ring[1].shape[0] & 1) ^ 1)
    return stage, ring[1].index(stage)


@gluon.jit
def wait_until_full(ring: tensor, turn: tensor) -> tensor:
    stage = turn % ring[1].shape[0]
    mbarrier.wait(ring[1].index(stage), turn // ring[1].shape[0] & 1)
    return stage


@gluon.jit
def release(ring: tensor, turn: tensor) -> None:
    gl.thread_barrier()
    mbarrier.arrive(ring[2].index(turn % ring[1].shape[0]))


@gluon.jit
def fetch(source: tensor, row: tensor, memory: tensor, slot: tensor, full: tensor) -> None:
    for half in gl.static_range(2):
        tma.async_copy_global_to_shared(source, [row, half * memory.shape[2]], full, memory.index(2 * slot + half))


@gluon.jit
def halves_in(memory: tensor, slot: tensor) -> tensor:
    return memory.index(2 * slot), memory.index(2 * slot + 1)


@gluon.jit
def channels(halves: tensor, FIRST: constexpr, COUNT: constexpr) -> tensor:
    return halves[0].slice(FIRST, COUNT, 1), halves[1].slice(FIRST, COUNT, 1)


@gluon.jit
def streamed(ring: tensor, turn: tensor) -> tensor:
    return halves_in(ring[0], wait_until_full(ring, turn))


@gluon.jit
def resident(memory: tensor, CHUNK: constexpr, GROUP: constexpr, C: constexpr) -> tensor:
    """In chunks of channels. `C.held` of its halves move to registers, which spares shared memory's bandwidth."""
    WIDTH: constexpr = memory.shape[2]
    COUNT: constexpr = min(CHUNK, WIDTH)
    chunks: tensor = ()
    for first in gl.static_range(0, WIDTH, COUNT):
        high, low = channels(halves_in(memory, GROUP % (C.rows // ROWS)), first, COUNT)
        chunks += (
            (
                high.load(operand_layout(C.step)) if C.held > 0 else high,
                low.load(operand_layout(C.step)) if C.held > 1 else low,
            ),
        )
    return chunks


@gluon.jit
def start_product(x: tensor, y: tensor, C: constexpr) -> tensor:
    """Three groups of wgmma, in the order of `portable.product`."""
    FIRST: constexpr = 0 if C.of == KEYS else 1
    sums = warpgroup_mma(x[FIRST], y[1 - FIRST], zeros(y[0].shape[1]), use_acc=False, is_async=True)
    sums = warpgroup_mma(x[1 - FIRST], y[FIRST], sums, is_async=True)
    return warpgroup_mma(x[0], y[0], sums, is_async=True)


@gluon.jit
def start_scores(chunks: tensor, memory: tensor, y: tensor, turn: tensor, GROUP: constexpr, C: constexpr) -> tensor:
    """Of a resident operand with a streamed one. Each chunk has sums of its own, since long ones come out short."""
    COUNT: constexpr = memory.shape[2] // len(chunks)
    # The address seems to vary, or all its descriptors would be kept, and spilled.
    stored = halves_in(memory, GROUP % (C.rows // ROWS) + (turn >> 31))
    sums: tensor = ()
    for i in gl.static_range(len(chunks)):
        high, low = channels(stored, i * COUNT, COUNT)
        y_high, y_low = channels(y, i * COUNT, COUNT)
        x = chunks[i][0] if C.held > 0 else high, chunks[i][1] if C.held > 1 else low
        sums += (start_product(x, (y_high.permute((1, 0)), y_low.permute((1, 0))), C),)
    return sums


@gluon.jit
def finish(sums: tensor, LATER: constexpr = 0) -> tensor:
    """LATER products may still run."""
    total = warpgroup_mma_wait(3 * LATER, deps=[sums[0]])
    for i in gl.static_range(1, len(sums)):
        total += warpgroup_mma_wait(3 * LATER, deps=[sums[i]])
    return total


@gluon.jit
def finish_with(sums: tensor, x: tensor) -> tensor:
    """For a product whose operand `x` must keep its registers until then."""
    return warpgroup_mma_wait(0, deps=[sums, x[0], x[1]])[0]


@gluon.jit
def as_operand(halves: tensor, COLUMNS: constexpr) -> tensor:
    return gl.convert_layout(halves[0], operand_layout(COLUMNS)), gl.convert_layout(halves[1], operand_layout(COLUMNS))


@gluon.jit
def new_pieces(WIDTH: constexpr, C: constexpr) -> tensor:
    """A gradient's sums come in pieces, so that a product's own sums need few registers."""
    COLUMNS: constexpr = min(share(WIDTH, C.rows), C.piece)
    pieces: tensor = ()
    for _ in gl.static_range(share(WIDTH, C.rows) // COLUMNS):
        pieces += (zeros(COLUMNS),)
    return pieces


@gluon.jit
def add_product(pieces: tensor, x: tensor, y: tensor, y_unit: tensor, GROUP: constexpr, C: constexpr) -> tensor:
    COLUMNS: constexpr = pieces[0].shape[1]
    halves, unit = split_rows(x)
    operand, unit = as_operand(halves, COLUMNS), gl.convert_layout(unit * y_unit, rows_layout(COLUMNS))
    added: tensor = ()
    for i in gl.static_range(len(pieces)):
        columns = channels(y, first_channel(y[0].shape[1], C.rows, GROUP) + i * COLUMNS, COLUMNS)
        added += (gl.fma(finish_with(start_product(operand, columns, C), operand), unit[:, None], pieces[i]),)
    return added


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
        store_floats(
            target,
            place,
            row_range(start, COLUMNS),
            column_range(first_channel(WIDTH, C.rows, GROUP) + i * COLUMNS, COLUMNS),
            pieces[i] * factor,
            WIDTH,
        )


@gluon.jit
def score_places(a: Arguments, place: tensor, start: tensor, first: tensor, C: constexpr) -> tensor:
    """Where a tile of scores lies, and its bias."""
    rows, columns = row_range(start, C.step)[:, None], column_range(first, C.step)[None, :]
    queries, keys = (columns, rows) if C.of == KEYS else (rows, columns)
    if C.paired_bias:
        return (start, first, queries, keys), load_bias(paired(a.bias, place), place, queries, keys, a.keys // 2 * 2)
    else:
        return (start, first, queries, keys), load_bias(a.bias, place, queries, keys, a.keys)


@gluon.jit
def output(
    rings: tensor, a: Arguments, tile: tensor, good: tensor, tiles: tensor, turn: tensor, GROUP: constexpr, C: constexpr
) -> tensor:
    """A step's softmax runs beside the product of the step before."""
    q_place, k_place, start, _, end = tile
    own, k_ring, v_ring, _ = rings
    WIDTH: constexpr = share(C.value_head, C.rows)
    FIRST: constexpr = first_channel(C.value_head, C.rows, GROUP)
    SHARING: constexpr = ROWS if C.splits else BLOCK  # tokens, of a unit
    q, q_unit = resident(own[0][0], LOGIT_CHUNK, GROUP, C), unit_at(a.units[0], q_place, start, SHARING)
    shift = gl.full((ROWS,), LOWEST, gl.float32, rows_layout(C.step))
    weight_sum, total = gl.zeros_like(shift), zeros(WIDTH)
    if C.held == 2:
        release(own, tiles)
    if good:
        logits = start_scores(q, own[0][0], streamed(k_ring, turn), turn, GROUP, C)
        where, bias = score_places(a, q_place, start, start * 0, C)
        k_unit, unit = unit_at(a.units[1], k_place, 0, SHARING), unit_at(a.units[2], k_place, 0, SHARING)
        weights, rescale, shift, weight_sum = softmax_step(
            finish(logits), q_unit * k_unit, bias, shift, weight_sum, a, where, False
        )
        release(k_ring, turn)
        p = as_operand(split(weights), WIDTH)
        for first in range(C.step, end, C.step):
            logits = start_scores(q, own[0][0], streamed(k_ring, turn + 1), turn, GROUP, C)
            part = start_product(p, channels(streamed(v_ring, turn), FIRST, WIDTH), C)
            where, bias = score_places(a, q_place, start, first, C)
            k_unit, v_unit = unit_at(a.units[1], k_place, first, SHARING), unit_at(a.units[2], k_place, first, SHARING)
            products = finish(logits, 1)
            release(k_ring, turn + 1)
            weights, next_rescale, shift, weight_sum = softmax_step(
                products, q_unit * k_unit, bias, shift, weight_sum, a, where, False
            )
            wait_until_full(v_ring, turn)  # it is full; but ptxas cannot move the next wait up past this loop
            total = gl.fma(total, gl.convert_layout(rescale, rows_layout(WIDTH))[:, None], finish_with(part, p))
            release(v_ring, turn)
            p, rescale, unit = as_operand(split(weights), WIDTH), next_rescale * (unit * inverse(v_unit)), v_unit
            turn += 1
        part = start_product(p, channels(streamed(v_ring, turn), FIRST, WIDTH), C)
        if C.held < 2:
            release(own, tiles)
        total = gl.fma(total, gl.convert_layout(rescale, rows_layout(WIDTH))[:, None], finish_with(part, p)) * unit
        release(v_ring, turn)
        turn += 1
    elif C.held < 2:
        release(own, tiles)
    rows = row_range(start, WIDTH)
    shift, weight_sum = gl.convert_layout(shift, rows_layout(WIDTH)), gl.convert_layout(weight_sum, rows_layout(WIDTH))
    store_pieces(
        a.results[0],
        q_place,
        start,
        (total,),
        normaliser(a, q_place, rows, shift, weight_sum)[:, None],
        C.value_head,
        GROUP,
        C,
    )
    if FIRST == 0:
        size = gl.sum(gl.abs(total), 1) * (1 / min(WIDTH, C.value_head))
        if C.splits:
            good = halves_suffice(a.state, q_place, k_place, a.scale)
        mark_inexact_rows(a, (q_place, k_place), rows, size, weight_sum, good)
    return turn


@gluon.jit
def query_gradient(
    rings: tensor, a: Arguments, tile: tensor, good: tensor, tiles: tensor, turn: tensor, GROUP: constexpr, C: constexpr
) -> tensor:
    q_place, k_place, start, begin, end = tile
    own, k_ring, v_ring, _ = rings
    q, grad = resident(own[0][0], LOGIT_CHUNK, GROUP, C), resident(own[0][1], VALUE_CHUNK, GROUP, C)
    q_unit, terms = unit_at(a.units[0], q_place, start), a.units[3] + row_range(terms_offset(q_place, start), C.step)
    lse, unit, delta = gl.load(terms), gl.load(terms + 3 * BLOCK), gl.load(terms + 4 * BLOCK)
    dq, weight_sum, ds_sum = new_pieces(C.head, C), gl.zeros_like(lse), gl.zeros_like(lse)
    if C.held == 2:
        release(own, tiles)
    for first in range(0, gl.where(good, end, begin), C.step):
        k = streamed(k_ring, turn)
        logits = start_scores(q, own[0][0], k, turn, GROUP, C)
        dp = start_scores(grad, own[0][1], streamed(v_ring, turn), turn, GROUP, C)
        where, bias = score_places(a, q_place, start, first, C)
        k_unit, v_unit = unit_at(a.units[1], k_place, first), unit_at(a.units[2], k_place, first)
        p = softmax_again(finish(logits, len(dp)), q_unit * k_unit, bias, lse[:, None], a, where, C.of, False)
        weight_sum += gl.sum(p, 1)
        ds = p * (finish(dp) * (v_unit * BELOW_TOP) - delta[:, None])
        release(v_ring, turn)
        ds_sum += gl.sum(ds, 1)
        if len(a.results) == 2:  # its rows are padded, so a last pair may be stored whole
            store_scores(
                paired(a.results[1], q_place), q_place, where[2], where[3], (a.keys + 1) // 2 * 2, ds * unit[:, None]
            )
        dq = add_product(dq, ds, k, k_unit, GROUP, C)
        release(k_ring, turn)
        turn += 1
    if C.held < 2:
        release(own, tiles)
    unit = correct_terms(terms, unit, delta, weight_sum, ds_sum)
    factor = gl.convert_layout(unit * a.scale, rows_layout(dq[0].shape[1]))
    store_pieces(a.results[0], q_place, start, dq, factor[:, None], C.head, GROUP, C)
    return turn


@gluon.jit
def term_in(terms: tensor, stage: tensor, TERM: constexpr) -> tensor:
    return terms.index(6 * stage + 2 * TERM)  # every other, as TMA writes only at multiples of 128 bytes


@gluon.jit
def query_term(terms: tensor, stage: tensor, TERM: constexpr, C: constexpr) -> tensor:
    return term_in(terms, stage, TERM).load(gl.SliceLayout(0, sums_layout(C.step)))[None, :]


@gluon.jit
def key_value_gradients(
    rings: tensor, a: Arguments, tile: tensor, good: tensor, tiles: tensor, turn: tensor, GROUP: constexpr, C: constexpr
) -> tensor:
    q_place, k_place, start, begin, end = tile
    own, q_ring, grad_ring, terms = rings
    k, v = resident(own[0][0], LOGIT_CHUNK, GROUP, C), resident(own[0][1], VALUE_CHUNK, GROUP, C)
    k_unit, v_unit = unit_at(a.units[1], k_place, start), unit_at(a.units[2], k_place, start)
    dk, dv = new_pieces(C.head, C), new_pieces(C.value_head, C)
    if C.held == 2:
        release(own, tiles)
    for first in range(begin, gl.where(good, end, begin), C.step):
        stage = wait_until_full(q_ring, turn)
        q = halves_in(q_ring[0], stage)
        logits = start_scores(k, own[0][0], q, turn, GROUP, C)
        grad = streamed(grad_ring, turn)
        where, bias = score_places(a, q_place, start, first, C)
        q_unit = unit_at(a.units[0], q_place, first)
        p = softmax_again(finish(logits), q_unit * k_unit, bias, query_term(terms, stage, 0, C), a, where, C.of, False)
        p *= query_term(terms, stage, 1, C)
        dv = add_product(dv, p, grad, BELOW_TOP, GROUP, C)
        dp = start_scores(v, own[0][1], grad, turn, GROUP, C)
        ds = p * (finish(dp) * (v_unit * BELOW_TOP) - query_term(terms, stage, 2, C))
        release(grad_ring, turn)
        dk = add_product(dk, ds, q, q_unit, GROUP, C)
        release(q_ring, turn)
        turn += 1
    if C.held < 2:
        release(own, tiles)
    place = (q_place[0], q_place[1], q_place[2], a.keys)
    store_pieces(a.results[0], place, start, dk, a.scale, C.head, GROUP, C)
    store_pieces(a.results[1], place, start, dv, 1.0, C.value_head, GROUP, C)
    return turn


@gluon.jit
def load_rows(view: tensor, place: tensor, start: tensor, WIDTH: constexpr) -> tensor:
    """Of a head whose rows are aligned fours."""
    LANES: constexpr = padded_width(WIDTH) // 8
    LAYOUT: constexpr = gl.BlockedLayout([1, 8], [32 // LANES, LANES], [4, 1], [1, 0])
    aligned = gl.multiple_of(head_address(view, place), 16), 0, 0, view[3] // 4 * 4, 1
    rows = start + gl.arange(0, ROWS, gl.SliceLayout(1, LAYOUT))
    return load_floats(aligned, place, rows, gl.arange(0, padded_width(WIDTH), gl.SliceLayout(0, LAYOUT)), WIDTH)


@gluon.jit
def one_of(choices: tensor, i: tensor) -> tensor:
    """Of three tuples."""
    chosen: tensor = ()
    for j in gl.static_range(len(choices[0])):
        chosen += (gl.where(i == 0, choices[0][j], gl.where(i == 1, choices[1][j], choices[2][j])),)
    return chosen


@gluon.jit
def split_head(
    views: tensor, rings: tensor, a: Arguments, tile: tensor, turn: tensor, GROUP: constexpr, C: constexpr
) -> None:
    """A warpgroup takes its own queries, and the keys and values of one step."""
    for operand in range(3):  # unrolled, the kernel would outgrow the instruction cache
        place, start = one_of((tile[0], tile[1], tile[1]), operand), tile[2]
        x = load_rows(one_of(views, operand), place, start, C.head)
        halves, unit, _ = split_block(x, a.state, place, start, operand, C.head, False)
        for i in gl.static_range(3):
            if operand == i:
                gl.store(a.units[i] + padded_row(place, start) // ROWS, unit)
                if i > 0:
                    wait_until_free(rings[i], turn + GROUP)
                high, low = halves_in(rings[i][0] if i else rings[0][0][0], GROUP)
                high.store(halves[0])
                low.store(halves[1])
    fence_async_shared()
    gl.thread_barrier()
    for i in gl.static_range(1, 3):
        mbarrier.arrive(rings[i][1].index(GROUP))
    wait_until_full(rings[2], turn + 1 - GROUP)  # and so the other's units and verdicts are written


@gluon.jit
def receive(own: tensor, mailbox: tensor, tiles: tensor) -> tensor:
    wait_until_full(own, tiles)
    return gl.max(mailbox.load(gl.BlockedLayout([1], [32], [4], [0])), 0)


@gluon.jit
def consume(views: tensor, rings: tensor, mailbox: tensor, a: Arguments, GROUP: constexpr, C: constexpr) -> None:
    tiles, turn = gl.to_tensor(0), gl.to_tensor(0)
    message = receive(rings[0], mailbox, tiles)
    while message >= 0:
        q_place, k_place, start, begin, end = tile_at(message // 2, a, C.of, C.rows, C.step)
        tile, good = (q_place, k_place, start + GROUP * ROWS % C.rows, begin, end), message % 2 == 1
        if C.splits:
            split_head(views, rings, a, tile, turn, GROUP, C)
        if C.of == OUTPUT:
            turn = output(rings, a, tile, good, tiles, turn, GROUP, C)
        elif C.of == QUERIES:
            turn = query_gradient(rings, a, tile, good, tiles, turn, GROUP, C)
        else:
            turn = key_value_gradients(rings, a, tile, good, tiles, turn, GROUP, C)
        tiles += 1
        message = receive(rings[0], mailbox, tiles)


@gluon.jit
def send(own: tensor, mailbox: tensor, tiles: tensor, message: tensor) -> tensor:
    """Twice the tile's index, plus 1 if halves suffice; or −1 after the last. The caller signals the barrier."""
    _, full = wait_until_free(own, tiles)
    mailbox.store(gl.full((1,), message, gl.int32, gl.BlockedLayout([1], [32], [1], [0])))
    gl.thread_barrier()
    return full


@gluon.jit
def load_tile(
    residents: tensor,
    streams: tensor,
    rings: tensor,
    mailbox: tensor,
    a: Arguments,
    index: tensor,
    tiles: tensor,
    turn: tensor,
    C: constexpr,
) -> tensor:
    own = rings[0]
    PAIR: constexpr = 2 * 2 * (padded_width(C.head) + (0 if C.of == OUTPUT else padded_width(C.value_head)))
    q_place, k_place, start, begin, end = tile_at(index, a, C.of, C.rows, C.step)
    good = halves_suffice(a.state, q_place, k_place, a.scale)
    gl.store(a.state, 1, ~good)
    full = send(own, mailbox, tiles, 2 * index + good.to(gl.int32))
    mbarrier.expect(full, C.rows * PAIR)
    row = padded_row(k_place if C.of == KEYS else q_place, start)
    for i in gl.static_range(len(residents)):
        for group in gl.static_range(C.rows // ROWS):
            fetch(residents[i], row + group * ROWS, own[0][i], group, full)
    for first in range(begin, gl.where(good, end, begin), C.step):
        for i in gl.static_range(2):
            stage, filled = wait_until_free(rings[1 + i], turn)
            mbarrier.expect(filled, 2 * streams[i].block_type.nbytes + (12 * C.step if C.of == KEYS and i == 0 else 0))
            fetch(streams[i], padded_row(q_place if C.of == KEYS else k_place, first), rings[1 + i][0], stage, filled)
            if C.of == KEYS and i == 0:
                for term in gl.static_range(3):
                    offset = terms_offset(q_place, first) + term * BLOCK
                    tma.async_copy_global_to_shared(streams[2], [offset], filled, term_in(rings[3], stage, term))
        turn += 1
    return turn


@gluon.jit
def prefetch_rows(view: tensor, place: tensor, WIDTH: constexpr) -> None:
    """Into L2."""
    for first in range(0, place[3], 32):
        rows = gl.minimum(first + gl.arange(0, 32, gl.BlockedLayout([1], [32], [1], [0])), place[3] - 1)
        spans = [addresses(view, place, rows, rows * 0), gl.full_like(rows, 4 * WIDTH)]
        gl.inline_asm_elementwise("cp.async.bulk.prefetch.L2.global [$1], $2;", "=r,l,r", spans, gl.int32, False, 1)


@gluon.jit
def produce(residents: tensor, streams: tensor, rings: tensor, mailbox: tensor, a: Arguments, C: constexpr) -> None:
    index, tiles, turn = gl.program_id(0), gl.to_tensor(0), gl.to_tensor(0)
    while index < a.all_heads * tile_count(a, C.of, C.rows):
        if C.splits:
            mbarrier.arrive(send(rings[0], mailbox, tiles, 2 * index + 1))
            if C.head > 64:  # shorter rows arrive sooner than they can be asked for
                for i in gl.static_range(2):
                    prefetch_rows(streams[i], tile_at(index, a, C.of, C.rows, C.step)[1], C.head)
        else:
            turn = load_tile(residents, streams, rings, mailbox, a, index, tiles, turn, C)
        tiles += 1
        index = gl.num_programs(0) + gl.atomic_add(a.state + (2 if C.of == KEYS else 1), 1, sem="relaxed")
    mbarrier.arrive(send(rings[0], mailbox, tiles, -1))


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
    C: constexpr,
) -> None:
    a = Arguments(units, bias, results, state, all_heads, heads, group, queries, keys, bias_keys, causal, scale)
    mailbox = gl.allocate_shared_memory(gl.int32, [1], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    views = (q, k, v) if C.splits else ()
    residents = (q,) if C.of == OUTPUT else (q, grad) if C.of == QUERIES else (k, v)
    streams = (q, grad, terms) if C.of == KEYS else (k, v)
    memory: tensor = ()
    for i in gl.static_range(len(residents)):
        memory += (buffers(C.rows // ROWS, ROWS, C.value_head if i else C.head),)
    terms_memory = (
        gl.allocate_shared_memory(gl.float32, [6 * C.stages, C.step], terms.layout) if C.of == KEYS else mailbox
    )
    rings = (
        new_ring(memory, 1),
        new_ring(buffers(C.stages, C.step, C.head), C.stages),
        new_ring(buffers(C.stages, C.step, C.value_head), C.stages),
        terms_memory,
    )
    gl.warp_specialize(
        [
            (consume, (views, rings, mailbox, a, constexpr(0), C)),
            (consume, (views, rings, mailbox, a, constexpr(1), C)),
            (produce, (residents, streams, rings, mailbox, a, C)),
        ],
        [4, 1],
        [C.registers, 504 - 2 * C.registers],
    )


def sources(halves: tuple[Any, ...], units: tuple[Any, ...], of: int, step: int) -> list[Any]:
    """The kernel's first five arguments, which TMA reads. With `splits` it takes three views instead."""
    made: list[Any] = [None] * 5
    for i, x in enumerate(halves):
        box = [ROWS.value if (i in (1, 2)) == (of == KEYS.value) else step, x.shape[1] // 2]
        made[i] = TensorDescriptor.from_tensor(x, box, halves_layout(box[1]))
    if of == KEYS.value:
        made[4] = TensorDescriptor.from_tensor(units[3], [step], gl.NVMMASharedLayout(0, 32, rank=1))
    return made
