"""Writing data frames as CSV."""

from pathlib import Path

import pandas as pd

from ridgepoint.core.files import write_text


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write the same bytes on every machine. Text that a spreadsheet would run as a formula gets a leading quote."""
    inert = table.copy()
    for column in inert.select_dtypes(exclude=["number", "bool"]):
        inert[column] = inert[column].map(_as_text)
    write_text(path, inert.to_csv(index=False, float_format="%.9g", lineterminator="\n"))


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
