"""A warpgroup's products on Hopper, in Gluon. An operand is a tuple of its parts, the largest first: two FP16 halves,
or on the full-range path three BF16 thirds.
"""

from __future__ import annotations

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language import constexpr, tensor
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, warpgroup_mma, warpgroup_mma_wait

from . import tilings
from .halves import padded_width, scale_rows, split
from .softmax import KEYS

ROWS = constexpr(64)  # of a warpgroup
CHUNK = constexpr(tilings.CHUNK)

# The first two conversions saturate. So an infinity lands in the last third, and meets only the other factor's first.
THIRDS = constexpr("""{
    .reg .b32 x, y, u, v;
    cvt.rn.satfinite.bf16x2.f32 $0, $4, $3;
    shl.b32 u, $0, 16; and.b32 v, $0, 0xffff0000; sub.f32 x, $3, u; sub.f32 y, $4, v;
    cvt.rn.satfinite.bf16x2.f32 $1, y, x;
    shl.b32 u, $1, 16; and.b32 v, $1, 0xffff0000; sub.f32 x, x, u; sub.f32 y, y, v;
    cvt.rn.bf16x2.f32 $2, y, x;
}""")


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
def parts_layout(width: int, rows: int) -> gl.NVMMASharedLayout:
    """No swizzle spans the shares of both warpgroups."""
    return gl.NVMMASharedLayout(min(128, 2 * padded_width(width) * rows // 128), 16)


@gluon.constexpr_function
def first_channel(width: int, rows: int, group: int) -> int:
    """Of a warpgroup's share: all channels in a tile of 128 rows, and half of them in one of 64."""
    return 0 if rows > ROWS else group * padded_width(width) // 2


@gluon.constexpr_function
def share(width: int, rows: int, group: int) -> int:
    """Its number of channels. Heads of up to 192 leave out their last 64, which are padding."""
    return 64 if group and 128 < width <= 192 else padded_width(width) * rows // 128


@gluon.jit
def zeros(COLUMNS: constexpr) -> tensor:
    return gl.zeros((ROWS, COLUMNS), gl.float32, sums_layout(COLUMNS))


@gluon.jit
def thirds(x: tensor) -> tensor:
    return gl.inline_asm_elementwise(THIRDS, "=&r,=&r,=r,r,r", [x], (gl.bfloat16, gl.bfloat16, gl.bfloat16), True, 2)


@gluon.jit
def as_operand(x: tensor, COLUMNS: constexpr, C: constexpr) -> tensor:
    return [gl.convert_layout(part, operand_layout(COLUMNS)) for part in (thirds(x) if C.full_range else split(x))]


@gluon.jit
def buffers(COUNT: constexpr, TOKENS: constexpr, WIDTH: constexpr, HELD: constexpr, C: constexpr) -> tensor:
    """For that many tiles. Each part has its own, or Triton would put barriers between their stores.

    With HELD, the first part only passes through the second's on its way to registers.
    """
    TYPE: constexpr = gl.bfloat16 if C.full_range else gl.float16
    made: tensor = ()
    for _ in gl.static_range((3 if C.full_range else 2) - HELD):
        made += (gl.allocate_shared_memory(TYPE, [COUNT, TOKENS, padded_width(WIDTH)], parts_layout(WIDTH, C.rows)),)
    return made[:HELD] + made


@gluon.jit
def parts_in(memory: tensor, slot: tensor) -> tensor:
    return [part.index(slot) for part in memory]


@gluon.jit
def share_in(memory: tensor, slot: tensor, COUNT: constexpr, GROUP: constexpr, C: constexpr) -> tensor:
    return [part.slice(first_channel(part.shape[1], C.rows, GROUP), COUNT, 1) for part in parts_in(memory, slot)]


@gluon.jit
def in_chunks(parts: tensor, COUNT: constexpr) -> tensor:
    """Of that many channels."""
    WIDTH: constexpr = parts[0].shape[1]
    chunks: tensor = ()
    for first in gl.static_range(0, WIDTH, COUNT):
        chunks += ([part.slice(first, min(COUNT, WIDTH), 1) for part in parts],)
    return chunks


@gluon.jit
def hold(parts: tensor, C: constexpr) -> tensor:
    """In chunks, with `C.held` of the parts in registers, which spares shared memory's bandwidth."""
    chunks = in_chunks(parts, CHUNK)
    return [[part.load(operand_layout(C.step)) for part in chunk[: C.held]] + chunk[C.held :] for chunk in chunks]


@gluon.jit
def start_product(x: tensor, y: tensor, C: constexpr) -> tensor:
    """A group of wgmma for each term, in the order of `portable.product`."""
    sums = zeros(y[0].shape[1])
    for rank in gl.static_range(len(x) - 1, -1, -1):
        for i in gl.static_range(rank + 1):
            left, right = (x[i], y[rank - i]) if C.of >= KEYS else (x[rank - i], y[i])
            sums = warpgroup_mma(left, right, sums, use_acc=rank < len(x) - 1 or i > 0, is_async=True)
    return sums


@gluon.jit
def start_scores(chunks: tensor, memory: tensor, y: tensor, turn: tensor, GROUP: constexpr, C: constexpr) -> tensor:
    """Of a resident operand with a streamed one. Each chunk has sums of its own."""
    # The address seems to vary, or all its descriptors would be kept, and spilled.
    stored = in_chunks(share_in(memory, GROUP % (C.rows // ROWS) + (turn >> 31), y[0].shape[1], GROUP, C), CHUNK)
    y = in_chunks(y, CHUNK)
    sums: tensor = ()
    for i in gl.static_range(len(chunks)):
        x = chunks[i][: C.held] + stored[i][C.held :]
        sums += (start_product(x, [part.permute((1, 0)) for part in y[i]], C),)
    return sums


@gluon.jit
def meet(barrier: tensor, phase: tensor) -> None:
    """Of the two warpgroups."""
    gl.thread_barrier()
    mbarrier.arrive(barrier.index(0))
    mbarrier.wait(barrier.index(0), phase)


@gluon.jit
def swap_buffers(C: constexpr) -> tensor:
    """For each warpgroup and phase."""
    LAYOUT: constexpr = gl.SwizzledSharedLayout(8, 32 // C.step, C.step // 8, [1, 0])
    return [gl.allocate_shared_memory(gl.float32, [2, ROWS, C.step], LAYOUT) for _ in (0, 1)]


@gluon.jit
def add_up(sums: tensor, LATER: constexpr, C: constexpr) -> tensor:
    """The chunks of a product, while LATER ones may still run."""
    GROUPS: constexpr = LATER * (6 if C.full_range else 3)
    total = warpgroup_mma_wait(GROUPS, deps=[sums[0]])
    for i in gl.static_range(1, len(sums)):
        total += warpgroup_mma_wait(GROUPS, deps=[sums[i]])
    return total


@gluon.jit
def join(total: tensor, swap: tensor, phase: tensor, GROUP: constexpr, C: constexpr) -> tensor:
    """Warpgroups that share their rows swap their scores, in phases that alternate."""
    if C.rows == ROWS:
        barrier, memory = swap
        memory[GROUP].index(phase).store(total)
        meet(barrier, phase)
        total += memory[1 - GROUP].index(phase).load(sums_layout(C.step))
    return total


@gluon.jit
def finish_with(sums: tensor, x: tensor) -> tensor:
    """For a product whose operand `x` must keep its registers until then."""
    return warpgroup_mma_wait(0, deps=(sums,) + x)[0]  # noqa: RUF005 (Gluon has no unpacking)


@gluon.jit
def settled(x: tensor, turn: tensor) -> tensor:
    """Computed here: ptxas would put it off until the next product runs, and spill. It moves nothing past an exit.

    None is taken, as `turn` is never negative.
    """
    x = gl.inline_asm_elementwise("", "=f,0", [x], gl.float32, False, 1)
    gl.inline_asm_elementwise("{ .reg .pred p; setp.lt.s32 p, $1, 0; @p exit; }", "=r,r", [turn], gl.int32, False, 1)
    return x


@gluon.jit
def new_pieces(WIDTH: constexpr, GROUP: constexpr, C: constexpr) -> tensor:
    """A gradient's sums come in pieces, so that a product's own sums need few registers."""
    COLUMNS: constexpr = min(share(WIDTH, C.rows, GROUP), C.piece if C.piece else 128)
    pieces: tensor = ()
    for _ in gl.static_range(share(WIDTH, C.rows, GROUP) // COLUMNS):
        pieces += (zeros(COLUMNS),)
    return pieces


@gluon.jit
def add_product(pieces: tensor, x: tensor, y: tensor, y_unit: tensor, turn: tensor, C: constexpr) -> tensor:
    COLUMNS: constexpr = pieces[0].shape[1]
    if C.full_range:
        factor = 1.0
    else:
        x, unit = scale_rows(x)
        factor = gl.convert_layout(unit * y_unit, rows_layout(COLUMNS))[:, None]
    operand, columns = as_operand(x, COLUMNS, C), in_chunks(y, COLUMNS)
    added: tensor = ()
    for i in gl.static_range(len(pieces)):
        piece = gl.fma(finish_with(start_product(operand, columns[i], C), operand), factor, pieces[i])
        added += (settled(piece, turn),)
    return added
