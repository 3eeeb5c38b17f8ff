"""Sorting instructions into columns, by whole opcode and by width."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

MAIN_COLUMNS = (
    *("FFMA", "LDS.128", "LDS.64", "LDS.32", "LDG.128", "LDG.64", "LDG.32"),
    *("STS", "STG.128", "STG.32", "BAR"),
)
# What the main columns would misfile or hide. LD and ST take generic addresses.
FURTHER_COLUMNS = (
    *("FFMA2", "LDS.16", "LDS.8", "LDG.256", "LDG.16", "LDG.8", "STG.256", "STG.64", "STG.16", "STG.8"),
    *("LD", "ST", "LDSM", "STSM", "LDGSTS", "TMA", "TENSOR", "LDL", "STL"),
)
COLUMNS = MAIN_COLUMNS + FURTHER_COLUMNS

COUNTED_BY_WIDTH = ("LDS", "LDG", "STG")
WIDTHS = {"U8": 8, "S8": 8, "U16": 16, "S16": 16, "64": 64, "128": 128, "256": 256}
TMA = ("UTMALDG", "UTMASTG", "UTMAREDG", "UBLKCP", "UBLKRED")


@lru_cache(maxsize=4096)
def column(opcode: str) -> str | None:
    name, *modifiers = opcode.split(".")
    if name in COUNTED_BY_WIDTH:
        return f"{name}.{next((WIDTHS[modifier] for modifier in modifiers if modifier in WIDTHS), 32)}"
    if name in TMA:
        return "TMA"
    if name.endswith("MMA"):  # HMMA, HGMMA, UTCHMMA and their kin, but not HFMA2.MMA
        return "TENSOR"
    if name == "FFMA32I":
        return "FFMA"
    return name if name in COLUMNS else None


def count(opcodes: Iterable[str]) -> dict[str, int]:
    """Every column, in order, zeros included."""
    counts = dict.fromkeys(COLUMNS, 0)
    for opcode, times in Counter(opcodes).items():
        if name := column(opcode):
            counts[name] = counts.get(name, 0) + times
    return counts


def by_width(counts: dict[str, int], name: str) -> dict[int, int]:
    """The widths in bits at which `name`, one of COUNTED_BY_WIDTH, occurs, and how often."""
    return {int(key.split(".")[1]): times for key, times in counts.items() if times and key.startswith(f"{name}.")}


def shown_columns(rows: list[dict[str, int]]) -> list[str]:
    """For a table: the main columns, and the further ones that are not all zero."""
    return [name for name in COLUMNS if name in MAIN_COLUMNS or any(row[name] for row in rows)]
