"""Reading a folder's tables back, for figures and reports."""

from pathlib import Path

import pandas as pd

# Read as text whatever they hold: a shape is called `4096`, and a kernel may be called `NA`.
_TEXT_COLUMNS = (
    *("shape", "kernel", "best_kernel", "sweep", "stage", "unit", "accuracy", "wall", "path", "flags", "defines"),
    *("status", "check", "inputs", "note", "reason", "diagnosis", "throttle", "verdict", "features"),
    *("operator", "bound", "dtype", "worst_shapes", "best_kernels"),
    *("best_wall", "family", "layout", "metrics_shape", "stalls", "advice", "hot_line_1", "hot_line_2", "hot_line_3"),
)
# The quote that write_csv puts before what a spreadsheet would run.
_FORMULA_GUARD = r"^'(?=[=+@-])"


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """An empty cell is "" in a text column and NaN in any other."""
    types = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(folder / f"{name}.csv", dtype=types, keep_default_na=False, na_values=[""])
    texts = table.columns.intersection(_TEXT_COLUMNS)
    return table.assign(**{name: table[name].fillna("").str.replace(_FORMULA_GUARD, "", regex=True) for name in texts})
