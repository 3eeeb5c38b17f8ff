"""How the Hopper kernel's operands reach shared memory.

The producer draws the tiles. For halves it is one warp, which loads by TMA. On the full-range path it is four, which
read the caller's FP32 and split it. Of the resident operands, and of the streamed ones, the first has the width of the
keys, and any second that of the values.
"""

from __future__ import annotations

from typing import Any

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language import constexpr, tensor
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from .halves import BLOCK, halves_suffice, head_address, padded_row, padded_width, terms_offset
from .order import channels_at
from .rings import send, send_tile, term_in, wait_until_free
from .softmax import KEYS, OUTPUT, Arguments, needs_full_range, next_tile, tile_at, tile_count
from .tilings import Tiling
from .wgmma import ROWS, first_channel, hold, parts_in, parts_layout, share, share_in, thirds

AHEAD = constexpr(64)  # tokens by which prefetches lead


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
def row_addresses(view: tensor, place: tensor, start: tensor, rows: tensor, columns: tensor) -> tensor:
    """`rows` count from `start`."""
    # A warp partition forgets the alignment of arguments. The stride seems to vary, or its multiples would spill.
    fours = (view[3] + (start >> 31)).to(gl.int32) >> 2
    first = gl.multiple_of(head_address(view, place) + start.to(gl.int64) * view[3], 16)
    return first + columns[None, :] + (rows.to(gl.int64) * fours.to(gl.int64) * 4)[:, None]


@gluon.jit
def load_share(
    view: tensor, place: tensor, start: tensor, COUNT: constexpr, WIDTH: constexpr, GROUP: constexpr, C: constexpr
) -> tensor:
    LAYOUT: constexpr = floats_layout(share(WIDTH, C.rows, GROUP))
    rows = gl.arange(0, COUNT, gl.SliceLayout(1, LAYOUT))
    columns = first_channel(WIDTH, C.rows, GROUP) + gl.arange(0, share(WIDTH, C.rows, GROUP), gl.SliceLayout(0, LAYOUT))
    columns = channels_at(columns, WIDTH, C.span)
    inside = (rows < place[3] - start)[:, None] & (columns < WIDTH)[None, :]
    return gl.load(row_addresses(view, place, start, rows, columns), inside, 0.0)


@gluon.jit
def prefetch_step(view: tensor, place: tensor, start: tensor, WIDTH: constexpr, C: constexpr) -> None:
    """Into L2, by lines of 32 floats."""
    LINES: constexpr = padded_width(WIDTH) // 32
    LAYOUT: constexpr = gl.BlockedLayout([1, 1], [32 // LINES, LINES], [4, 1], [1, 0])
    if start < place[3]:
        rows = gl.minimum(gl.arange(0, C.step, gl.SliceLayout(1, LAYOUT)), place[3] - start - 1)
        columns = gl.minimum(gl.arange(0, LINES, gl.SliceLayout(0, LAYOUT)) * 32, WIDTH - 1)
        lines = row_addresses(view, place, start, rows, columns)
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


def sources(operands: tuple[Any, ...], units: tuple[Any, ...], of: int, tiling: Tiling, full_range: bool) -> list[Any]:
    """The kernel's first five arguments. `operands` are halves, which TMA reads, or on the full-range path views."""
    made: list[Any] = [*operands, None, None][:5]
    for i, x in enumerate(() if full_range else operands):
        box = [ROWS.value if (i in (1, 2)) == (of >= KEYS.value) else tiling.step, x.shape[1] // 2]
        made[i] = TensorDescriptor.from_tensor(x, box, parts_layout(box[1], tiling.rows))
    if of >= KEYS.value:
        made[4] = TensorDescriptor.from_tensor(units[3], [tiling.step], gl.NVMMASharedLayout(0, 32, rank=1))
    return made
