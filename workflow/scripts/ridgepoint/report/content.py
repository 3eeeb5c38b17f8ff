"""What a report is made of. All text is plain: each template escapes it for its own format."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

NOTHING = "–"


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # set in bold, before the text


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Picture:
    file: str
    description: str


@dataclass(frozen=True)
class Highlight:
    figure: str
    text: str


@dataclass(frozen=True)
class Highlights:
    entries: list[Highlight]


@dataclass(frozen=True)
class Definitions:
    entries: list[tuple[str, str]]


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Card:
    """For what is too wordy for a table's row. A fact is a term, and sentences or lines of code."""

    title: str
    facts: list[tuple[str, str | list[Command]]]


@dataclass(frozen=True)
class Cards:
    entries: list[Card]


@dataclass(frozen=True)
class Column:
    heading: str
    field: str
    spell: Callable[[float], str] | None = None  # numbers have one; text is shown as it is
    suffix: str = ""  # a field whose text follows the number, and plays no part in sorting


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None  # what a numeric column is sorted by


@dataclass(frozen=True)
class Table:
    """The first column names the row, and stays in view."""

    columns: Sequence[Column]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Appendix:
    """A long table: folded on the page, and in Markdown a link to its file."""

    title: str
    file: str
    table: Table


Block = Paragraph | Heading | Picture | Highlights | Definitions | Command | Cards | Table | Appendix


@dataclass(frozen=True)
class Section:
    """One without blocks is left out."""

    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Finding:
    """One line of the answer, which opens the report and ends the console's output."""

    topic: str
    verdict: str
    reason: str
    tone: Literal["plain", "good", "caution", "bad"] = "plain"


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    notices: list[Paragraph]
    sections: list[Section]
    answer: Sequence[Finding] = ()


def table(rows: pd.DataFrame, *columns: Column) -> Table:
    """A column with nothing to say is left out."""
    cells = [(column, _cells(rows, column)) for column in columns]
    kept = [(column, cells) for column, cells in cells if any(cell.text not in ("", NOTHING) for cell in cells)]
    return Table([column for column, _ in kept], [list(row) for row in zip(*(cells for _, cells in kept), strict=True)])


def _cells(rows: pd.DataFrame, column: Column) -> list[Cell]:
    values = rows[column.field]
    if column.spell is None:
        return [Cell("" if pd.isna(value) else str(value), None) for value in values]
    suffixes = rows[column.suffix].fillna("") if column.suffix else [""] * len(rows)
    return [
        Cell(f"{column.spell(value)} {suffix}".strip(), value) if math.isfinite(value) else Cell(NOTHING, None)
        for value, suffix in zip(values.astype(float), suffixes, strict=True)
    ]
