"""How the Hopper kernel's producer hands work to its warpgroups: tiles through a mailbox, and operands through rings.

An operand is *resident* for a tile, or *streamed* through a ring of stages. A `turn` counts steps across all tiles.
"""

from __future__ import annotations

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language import constexpr, tensor
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

from .softmax import KEYS, Arguments
from .wgmma import ROWS, share, share_in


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
