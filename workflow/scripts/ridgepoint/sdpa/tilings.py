"""How each pass is tiled, by the card and the width of the heads."""

from __future__ import annotations

from typing import NamedTuple


class Tiling(NamedTuple):
    rows: int  # tokens that a block owns
    step: int  # tokens of the other side that it takes at a time
    stages: int
    warps: int = 0  # 0 stands for the Hopper kernel, which has warps of its own
    registers: int = 255
    # Halves of a resident operand that the Hopper kernel keeps in registers. In the other kernel, whether a tile's wide
    # queries or keys stay in shared memory.
    held: int = 0
    piece: int = 128  # channels of a gradient that the Hopper kernel multiplies at a time
    splits: bool = False  # the kernel splits its operands itself


# By the widest head that they serve: for the output, the queries' gradient, and the keys' and values'.
Table = dict[int, tuple[Tiling, ...]]

HOPPER: Table = {
    64: (Tiling(128, 64, 4, 0, 232, 2), Tiling(128, 64, 4, 0, 232, 2), Tiling(128, 64, 4, 0, 240, 2)),
    128: (Tiling(128, 64, 2, 0, 240, 1), Tiling(128, 32, 3, 0, 240, 1), Tiling(128, 32, 3, 0, 240, 0, 64)),
    256: (Tiling(64, 32, 2, 0, 240, 0), Tiling(64, 16, 3, 0, 240, 1, 64), Tiling(64, 16, 3, 0, 240, 0, 64)),
}
# For the output of a short sequence, where a pass of its own to split the operands would take half of the time.
HOPPER_SHORT = Tiling(128, 64, 2, 0, 240, 0, splits=True)
HOPPER_FULL_RANGE: Table = {
    64: (Tiling(128, 64, 1, 8), Tiling(128, 64, 1, 8), Tiling(128, 64, 1, 8)),
    128: (Tiling(128, 64, 1, 8), Tiling(128, 32, 1, 8), Tiling(128, 32, 1, 8)),
    256: (Tiling(128, 64, 1, 8, held=1),) * 3,
}
# These fit the 99 KiB of shared memory that the smallest cards give a block.
PORTABLE: Table = {
    64: (Tiling(128, 32, 3, 8), Tiling(64, 32, 2, 4), Tiling(64, 32, 2, 4)),
    128: (Tiling(64, 32, 2, 4), Tiling(64, 16, 2, 4), Tiling(64, 16, 2, 4)),
    256: (Tiling(64, 32, 1, 4),) * 3,
}
PORTABLE_FULL_RANGE: Table = {
    64: (Tiling(64, 32, 1, 4), Tiling(64, 32, 1, 4), Tiling(64, 32, 1, 4)),
    128: (Tiling(64, 32, 1, 4), Tiling(32, 16, 1, 4), Tiling(32, 16, 1, 4)),
    256: PORTABLE[256],
}


def tilings(hopper: bool, gluon: bool, of: int, head: int, value_head: int, short: bool) -> list[Tiling]:
    """For the kernel on halves, and for the one of full range."""
    widest = max(head, value_head)
    halvable = widest <= 128 or min(head, value_head) > 64
    tables = HOPPER if hopper and gluon and halvable else PORTABLE, HOPPER_FULL_RANGE if hopper else PORTABLE_FULL_RANGE
    halves, full = (next(passes[of] for width, passes in table.items() if widest <= width) for table in tables)
    return [HOPPER_SHORT if short and hopper and gluon and widest <= 128 else halves, full]


def is_short(queries: int, keys: int) -> bool:
    """One tile of two steps."""
    return queries <= HOPPER_SHORT.rows and HOPPER_SHORT.step < keys <= 2 * HOPPER_SHORT.step


def split_threads(width: int, backward: bool) -> tuple[int, int]:
    """The warps of a block that splits, and each thread's registers."""
    return (16 if width > 128 else 8), (80 if width <= 64 and not backward else 128)
