"""A report's tables, and the columns that several of them share."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

from ridgepoint.tabulate.views import duration, factor, percent, scientific, sides, significant

NOTHING = "–"

# A field of the rows, a function of them, or a value for each.
Values = str | Callable[[pd.DataFrame], Iterable] | Iterable


class Column(NamedTuple):
    heading: str
    values: Values
    spell: Callable[[float], str] | None = None  # numbers have one; text is shown as it is
    suffixes: Iterable[str] | None = None  # each follows its number, and plays no part in sorting

    def cells(self, rows: pd.DataFrame) -> list[tuple[str, float | None]]:
        """Each one's text, and the number by which it is sorted."""
        given = self.values
        values = rows[given] if isinstance(given, str) else given(rows) if callable(given) else given
        if self.spell is None:
            return [("" if pd.isna(value) else str(value), None) for value in values]
        suffixes = [""] * len(rows) if self.suffixes is None else self.suffixes
        return [
            (f"{self.spell(value)} {suffix}".strip(), value) if math.isfinite(value) else (NOTHING, None)
            for value, suffix in zip(pd.Series(values, dtype=float), suffixes, strict=True)
        ]


class Table:
    """The first column names the row, and stays in view. A column with nothing to say is left out."""

    def __init__(self, rows: pd.DataFrame, *columns: Column) -> None:
        filled = [(column, column.cells(rows)) for column in columns]
        kept = [(column, cells) for column, cells in filled if any(text not in ("", NOTHING) for text, _ in cells)]
        self.columns = [column for column, _ in kept]
        self.rows = list(zip(*(cells for _, cells in kept), strict=True))


KERNEL = Column("kernel", "kernel")
SHAPE = Column("shape", "shape")
SIDES = Column("M×N×K", lambda rows: map(sides, rows["m"], rows["n"], rows["k"]))
TIME = Column("time", "ms", duration)
CUBLAS_TF32 = Column("cuBLAS in TF32", "cublas_tf32_ms", duration)
RATIO = Column("× cuBLAS", "vs_cublas", factor)
TFLOPS = Column("TFLOP/s", lambda rows: rows["gflops"] / 1000, significant)
OF_ROOF = Column("of roof", "pct_of_roof", percent)
OF_ITS_ROOF = Column("of its roof", "pct_of_roof", percent)
ERROR = Column("error", "error", scientific)
CUBLAS_ERROR = Column("cuBLAS's error", "cublas_error", scientific)
SPREAD = Column("spread", "spread_pct", percent)
