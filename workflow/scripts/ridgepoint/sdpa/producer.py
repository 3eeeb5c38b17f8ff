"""How the Hopper kernel's operands reach shared memory: its producer, and the rings that it fills.

The producer draws the tiles. For halves it is one warp, which loads by TMA. On the full-range path it is four, which
read the caller's FP32 and split it. An operand is *resident* for a tile, or *streamed* through a ring of stages. Of
either kind, the first has the width of the keys, and any second that of the values.
"""

from __future__ import annotations

from typing import Any

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language import constexpr, tensor
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from .halves import BLOCK, addresses, halves_suffice, head_address, padded_row, padded_width, terms_offset
from .softmax import KEYS, OUTPUT, Arguments, needs_full_range, next_tile, tile_at, tile_count
from .wgmma import ROWS, first_channel, hold, parts_in, parts_layout, share, share_in, thirds

AHEAD = constexpr(64)  # tokens by which prefetches lead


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
def skip_steps(rings: tensor, turn: tensor, begin: tensor, end: tensor, C: constexpr) -> tensor:
    """For a warpgroup whose rows have no scores there."""
    for _ in range(begin, end, C.step):
        for i in gl.static_range(1, 3):
            wait_until_full(rings[i], turn)
            release(rings[i], turn)
        turn += 1
    return turn


@gluon.jit
def streamed(ring: tensor, turn: tensor, WIDTH: constexpr, GROUP: constexpr, C: constexpr) -> tensor:
    return share_in(ring[0], wait_until_full(ring, turn), share(WIDTH, C.rows, GROUP), GROUP, C)


@gluon.jit
def term_in(terms: tensor, stage: tensor, TERM: constexpr) -> tensor:
    return terms.index(6 * stage + 2 * TERM)  # every other, as TMA writes only at multiples of 128 bytes


@gluon.jit
def new_mailbox() -> tensor:
    """For the eight numbers of a tile, which spares the warpgroups its divisions."""
    return gl.allocate_shared_memory(gl.int32, [8], gl.SwizzledSharedLayout(1, 1, 1, [0]))


@gluon.constexpr_function
def in_each_thread(warps: int) -> gl.BlockedLayout:
    return gl.BlockedLayout([8], [32], [warps], [0])


@gluon.jit
def send(own: tensor, mailbox: tensor, tiles: tensor, numbers: tensor) -> tensor:
    """The caller signals the barrier."""
    slots = gl.arange(0, 8, in_each_thread(gl.num_warps()))
    message = gl.zeros_like(slots)
    for i in gl.static_range(len(numbers)):
        message = gl.where(slots == i, numbers[i], message)
    _, full = wait_until_free(own, tiles)
    mailbox.store(message)
    gl.thread_barrier()
    return full


@gluon.jit
def send_tile(own: tensor, mailbox: tensor, tiles: tensor, tile: tensor) -> tensor:
    return send(own, mailbox, tiles, tile[0][:3] + tile[1][1:3] + tile[2:])


@gluon.jit
def receive(own: tensor, mailbox: tensor, tiles: tensor) -> tensor:
    """After the last tile, the first number is −1."""
    wait_until_full(own, tiles)
    message, slots = mailbox.load(in_each_thread(4)), gl.arange(0, 8, in_each_thread(4))
    return [gl.sum(gl.where(slots == i, message, 0), 0) for i in (0, 1, 2, 3, 4, 5, 6, 7)]


@gluon.jit
def tile_in(message: tensor, a: Arguments, GROUP: constexpr, C: constexpr) -> tensor:
    """A warpgroup's rows of it, without the steps that lie past their diagonal. Rows past the end need next to none."""
    batch, head, index, key_head, key_index, start, begin, end = message
    if C.rows > ROWS:
        start += GROUP * ROWS
        if GROUP == 0 and C.of < KEYS:
            end = gl.where(a.causal != 0, gl.minimum(start + ROWS, end), end)
        elif GROUP == 1 and C.of < KEYS:
            end = gl.where(start < a.queries, end, 1)
        elif GROUP == 1:
            begin = gl.where(start < a.keys, start * a.causal, end)
    return (batch, head, index, a.queries), (batch, key_head, key_index, a.keys), start, begin, end


@gluon.jit
def fetch(source: tensor, row: tensor, halves: tensor, full: tensor) -> None:
    for i in gl.static_range(2):
        tma.async_copy_global_to_shared(source, [row, i * halves[i].shape[1]], full, halves[i])


@gluon.jit
def fetch_terms(source: tensor, place: tensor, first: tensor, memory: tensor, stage: tensor, full: tensor) -> None:
    for term in gl.static_range(3):
        offset = terms_offset(place, first) + term * BLOCK
        tma.async_copy_global_to_shared(source, [offset], full, term_in(memory, stage, term))


@gluon.jit
def fetch_tile(
    sources: tensor, rings: tensor, mailbox: tensor, tile: tensor, tiles: tensor, turn: tensor, C: constexpr
) -> tensor:
    PAIR: constexpr = 2 * 2 * (padded_width(C.head) + (0 if C.of == OUTPUT else padded_width(C.value_head)))
    residents, streams = sources
    own_place, place = (tile[1], tile[0]) if C.of >= KEYS else (tile[0], tile[1])
    full = send_tile(rings[0], mailbox, tiles, tile)
    mbarrier.expect(full, C.rows * PAIR)
    for i in gl.static_range(len(residents)):
        for group in gl.static_range(C.rows // ROWS):
            fetch(residents[i], padded_row(own_place, tile[2]) + group * ROWS, parts_in(rings[0][0][i], group), full)
    for first in range(tile[3], tile[4], C.step):
        for i in gl.static_range(2):
            stage, filled = wait_until_free(rings[1 + i], turn)
            mbarrier.expect(filled, 2 * streams[i].block_type.nbytes + (12 * C.step if C.of >= KEYS and i == 0 else 0))
            fetch(streams[i], padded_row(place, first), parts_in(rings[1 + i][0], stage), filled)
            if C.of >= KEYS and i == 0:
                fetch_terms(streams[2], place, first, rings[3], stage, filled)
        turn += 1
    return turn


@gluon.constexpr_function
def floats_layout(width: int) -> gl.BlockedLayout:
    lanes = min(64, width) // 8
    return gl.BlockedLayout([1, 8], [32 // lanes, lanes], [4, 1], [1, 0])


@gluon.jit
def row_addresses(view: tensor, place: tensor, start: tensor, rows: tensor, columns: tensor, C: constexpr) -> tensor:
    """`rows` count from `start`."""
    if C.in_fours:
        # A warp partition forgets the alignment of arguments. The stride seems to vary, or its multiples would spill.
        fours = (view[3] + (start >> 31)).to(gl.int32) >> 2
        first = gl.multiple_of(head_address(view, place) + start.to(gl.int64) * view[3], 16)
        return first + columns[None, :] + (rows.to(gl.int64) * fours.to(gl.int64) * 4)[:, None]
    else:
        return addresses(view, place, start + rows[:, None], columns[None, :])


@gluon.jit
def load_share(
    view: tensor, place: tensor, start: tensor, COUNT: constexpr, WIDTH: constexpr, GROUP: constexpr, C: constexpr
) -> tensor:
    LAYOUT: constexpr = floats_layout(padded_width(WIDTH))
    rows = gl.arange(0, COUNT, gl.SliceLayout(1, LAYOUT))
    columns = first_channel(WIDTH, C.rows, GROUP) + gl.arange(0, share(WIDTH, C.rows, GROUP), gl.SliceLayout(0, LAYOUT))
    inside = (rows < place[3] - start)[:, None] & (columns < WIDTH)[None, :]
    return gl.load(row_addresses(view, place, start, rows, columns, C), inside, 0.0)


@gluon.jit
def prefetch_step(view: tensor, place: tensor, start: tensor, WIDTH: constexpr, C: constexpr) -> None:
    """Into L2, by lines of 32 floats."""
    LINES: constexpr = max(1, padded_width(WIDTH) // 32)
    LAYOUT: constexpr = gl.BlockedLayout([1, 1], [32 // LINES, LINES], [4, 1], [1, 0])
    if start < place[3]:
        rows = gl.minimum(gl.arange(0, C.step, gl.SliceLayout(1, LAYOUT)), place[3] - start - 1)
        columns = gl.minimum(gl.arange(0, LINES, gl.SliceLayout(0, LAYOUT)) * 32, WIDTH - 1)
        lines = row_addresses(view, place, start, rows, columns, C)
        gl.inline_asm_elementwise("prefetch.global.L2 [$1];", "=r,l", [lines], gl.int32, False, 1)


@gluon.jit
def store_parts(parts: tensor, memory: tensor) -> None:
    for i in gl.static_range(len(parts)):
        memory[i].store(parts[i])


@gluon.jit
def publish() -> None:
    """Stores, to the products of any warp."""
    fence_async_shared()
    gl.thread_barrier()


@gluon.jit
def take_residents(views: tensor, memory: tensor, tile: tensor, GROUP: constexpr, C: constexpr) -> tensor:
    """By a warpgroup. On the full-range path it splits them itself, as it has idle registers between tiles."""
    place = tile[1] if C.of >= KEYS else tile[0]
    floats: tensor = ()
    for i in gl.static_range(len(views)):
        floats += (load_share(views[i], place, tile[2], ROWS, C.value_head if i else C.head, GROUP, C),)
    taken: tensor = ()
    for i in gl.static_range(len(memory)):
        own = share_in(
            memory[i], GROUP % (C.rows // ROWS), share(C.value_head if i else C.head, C.rows, GROUP), GROUP, C
        )
        if C.full_range:
            parts = thirds(floats[i])
            store_parts(parts[: C.held], own)
        taken += (hold(own, C),)
        if C.full_range:
            gl.thread_barrier()
            store_parts(parts[C.held :], own[C.held :])
    if C.full_range:
        publish()
    return taken


@gluon.jit
def split_step(
    view: tensor, place: tensor, first: tensor, ring: tensor, turn: tensor, WIDTH: constexpr, C: constexpr
) -> tensor:
    """Returns the stage, and its barrier for the caller to signal."""
    prefetch_step(view, place, first + AHEAD, WIDTH, C)
    floats: tensor = ()
    for group in gl.static_range(2 * ROWS // C.rows):
        floats += (load_share(view, place, first, C.step, WIDTH, group, C),)
    stage, filled = wait_until_free(ring, turn)
    for group in gl.static_range(len(floats)):
        store_parts(thirds(floats[group]), share_in(ring[0], stage, floats[group].shape[1], group, C))
    publish()
    return stage, filled


@gluon.jit
def split_streams(
    sources: tensor, rings: tensor, mailbox: tensor, tile: tensor, tiles: tensor, turn: tensor, C: constexpr
) -> tensor:
    residents, streams = sources
    own_place, place = (tile[1], tile[0]) if C.of >= KEYS else (tile[0], tile[1])
    for first in range(0, AHEAD, C.step):
        for i in gl.static_range(2):
            prefetch_step(streams[i], place, tile[3] + first, C.value_head if i else C.head, C)
    for first in range(0, C.rows, C.step):
        for i in gl.static_range(len(residents)):
            prefetch_step(residents[i], own_place, tile[2] + first, C.value_head if i else C.head, C)
    mbarrier.arrive(send_tile(rings[0], mailbox, tiles, tile))
    for first in range(tile[3], tile[4], C.step):
        for i in gl.static_range(2):
            stage, filled = split_step(streams[i], place, first, rings[1 + i], turn, C.value_head if i else C.head, C)
            if C.of >= KEYS and i == 0:
                mbarrier.expect(filled, 12 * C.step)
                fetch_terms(streams[2], place, first, rings[3], stage, filled)
            else:
                mbarrier.arrive(filled)
        turn += 1
    return turn


@gluon.jit
def produce(sources: tensor, rings: tensor, mailbox: tensor, a: Arguments, C: constexpr) -> None:
    """`sources` are the resident operands and the streamed ones."""
    index, tiles, turn = gl.program_id(0), gl.to_tensor(0), gl.to_tensor(0)
    while index < a.all_heads * tile_count(a, C.of, C.rows):
        tile = tile_at(index, a, C.of, C.rows, C.step)
        if C.full_range:
            if needs_full_range(a, tile, gl.arange(0, C.rows, gl.BlockedLayout([1], [32], [4], [0])), C.of):
                turn = split_streams(sources, rings, mailbox, tile, tiles, turn, C)
                tiles += 1
        elif halves_suffice(a.state, tile[0], tile[1], a.scale):
            turn = fetch_tile(sources, rings, mailbox, tile, tiles, turn, C)
            tiles += 1
        else:
            gl.store(a.state, 1)
        index = next_tile(index, a, C)
    mbarrier.arrive(send(rings[0], mailbox, tiles, (-1,)))


def sources(operands: tuple[Any, ...], units: tuple[Any, ...], of: int, step: int, full_range: bool) -> list[Any]:
    """The kernel's first five arguments. `operands` are halves, which TMA reads, or on the full-range path views."""
    made: list[Any] = [*operands, None, None][:5]
    for i, x in enumerate(() if full_range else operands):
        box = [ROWS.value if (i in (1, 2)) == (of >= KEYS.value) else step, x.shape[1] // 2]
        made[i] = TensorDescriptor.from_tensor(x, box, parts_layout(box[1]))
    if of >= KEYS.value:
        made[4] = TensorDescriptor.from_tensor(units[3], [step], gl.NVMMASharedLayout(0, 32, rank=1))
    return made
