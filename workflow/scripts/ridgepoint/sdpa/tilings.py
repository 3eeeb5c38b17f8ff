"""Which kernel a pass takes and how it is tiled, by the card and the width of the heads."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

Entry = TypeVar("Entry")
CHUNK = 64  # the most channels in one of the Hopper kernel's tensor sums, since longer ones come out short


class Tiling(NamedTuple):
    rows: int  # tokens that a block owns
    step: int  # tokens of the other side that it takes at a time
    stages: int
    warps: int = 0  # 0 stands for the Hopper kernel, which has warps of its own
    registers: int = 255
    held: int = 0  # parts of a resident operand that the Hopper kernel keeps in registers
    piece: int = 0  # channels that it multiplies at a time, or 0 for all. The Hopper kernel cuts only gradients so.
    fewer: int = 0  # stages that it has for V or dO

    @property
    def span(self) -> int:
        """The most of a score's channels that the tensor cores add up at once."""
        return (self.piece or 128) if self.warps else CHUNK


# By the widest head that they serve: for the output, the queries' gradient, and the keys' and values'. A fourth
# takes the values' apart.
Table = dict[int, tuple[Tiling, ...]]

# Up to 128, these fit the 99 KiB of shared memory that the smallest cards give a block.
PORTABLE: Table = {
    64: (Tiling(128, 32, 3, 8), Tiling(64, 32, 2, 4), Tiling(64, 32, 2, 4)),
    128: (Tiling(64, 32, 2, 4), Tiling(64, 16, 2, 4), Tiling(64, 16, 2, 4)),
    256: (Tiling(64, 128, 2, 4, piece=64),) * 3,
}
PORTABLE_FULL_RANGE: Table = {
    64: (Tiling(64, 32, 1, 4), Tiling(64, 32, 1, 4), Tiling(64, 32, 1, 4)),
    128: (Tiling(64, 32, 1, 4), Tiling(32, 16, 1, 4), Tiling(32, 16, 1, 4)),
    256: (Tiling(64, 128, 3, 4, piece=32),) * 3,
}
PORTABLE_FULL_RANGE_ON_HOPPER: Table = PORTABLE_FULL_RANGE | {
    64: (Tiling(128, 64, 1, 8), Tiling(128, 64, 1, 8), Tiling(128, 64, 1, 8)),
    128: (Tiling(128, 64, 1, 8), Tiling(128, 32, 1, 8), Tiling(128, 32, 1, 8)),
}
HOPPER: Table = {
    64: (Tiling(128, 64, 4, 0, 232, 2), Tiling(128, 64, 4, 0, 232, 2), Tiling(128, 64, 4, 0, 240, 1)),
    128: (Tiling(128, 64, 2, 0, 240, 0), Tiling(128, 32, 3, 0, 240, 1), Tiling(128, 32, 3, 0, 240, 0, 64)),
    256: (Tiling(64, 32, 2, 0, 240, 1), Tiling(64, 16, 2, 0, 240, 1), Tiling(64, 16, 2, 0, 240, 0, 64)),
}
HOPPER_FULL_RANGE: Table = {
    64: (Tiling(128, 64, 3, 0, 216, 1), Tiling(128, 64, 2, 0, 216, 1), Tiling(128, 64, 2, 0, 216, 0)),
    128: (Tiling(128, 32, 2, 0, 208, 0), Tiling(64, 32, 2, 0, 208, 1), Tiling(64, 32, 2, 0, 208, 1)),
    256: (
        Tiling(64, 16, 2, 0, 216, 1),
        Tiling(64, 16, 2, 0, 224, 1, 32, 1),
        Tiling(64, 16, 2, 0, 224, 1, 32, 1),
        Tiling(64, 16, 2, 0, 208, 1),
    ),
}
# Where only the keys or only the values are that wide, and the others at most 64, there is room for longer steps.
HOPPER_FULL_RANGE_UNEQUAL: Table = HOPPER_FULL_RANGE | {
    256: tuple(tiling._replace(step=32, registers=200) for tiling in HOPPER_FULL_RANGE[256])
}
# Scores for each token to split, in a plain and in a causal call. Up to these, halves gain little after their split,
# and a call that the guard refused afterwards would lose much to torch.
SHORT = {64: (96, 144), 128: (80, 140), 256: (180, 360)}


def for_width(table: dict[int, Entry], width: int) -> Entry:
    return next(entry for widest, entry in table.items() if width <= widest)


def tilings(hopper: bool, gluon: bool, full_range: bool, head: int, value_head: int) -> tuple[Tiling, ...]:
    if not full_range:
        table = HOPPER if hopper and gluon else PORTABLE
    elif hopper and gluon:
        table = HOPPER_FULL_RANGE_UNEQUAL if min(head, value_head) <= 64 else HOPPER_FULL_RANGE
    else:
        table = PORTABLE_FULL_RANGE_ON_HOPPER if hopper else PORTABLE_FULL_RANGE
    return for_width(table, max(head, value_head))


def is_short(queries: int, keys: int, causal: bool, width: int) -> bool:
    """Whether the Hopper kernel's forward pass goes straight to the full-range path."""
    return queries * keys <= for_width(SHORT, width)[causal] * (queries + 2 * keys)


def split_threads(width: int, backward: bool) -> tuple[int, int]:
    """The warps of a block that splits, and each thread's registers."""
    if width <= 64:
        return 8, 128 if backward else 80
    return (16, 128) if width > 128 else (16, 64) if backward else (8, 128)
