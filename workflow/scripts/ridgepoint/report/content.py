"""What a report is made of. All text is plain: each template escapes it for its own format."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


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
class Column:
    heading: str
    field: str
    spell: Callable[[float], str] | None = None  # numbers have one; text is shown as it is


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None  # what a numeric column is sorted by


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Appendix:
    """A long table: folded on the page, and in Markdown a link to its file."""

    title: str
    file: str
    table: Table


Block = Paragraph | Heading | Picture | Highlights | Definitions | Table | Appendix


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    notices: list[Paragraph]
    sections: list[Section]


def table(rows: pd.DataFrame, *columns: Column) -> Table:
    return Table(columns, [[_cell(row[column.field], column) for column in columns] for row in rows.to_dict("records")])


def _cell(value: Any, column: Column) -> Cell:
    if column.spell is None:
        return Cell("" if pd.isna(value) else str(value), None)
    if pd.isna(value) or not math.isfinite(value):
        return Cell("–", None)
    return Cell(column.spell(value), float(value))
