"""From the text of a measurement file to its tests, and the rows that cannot be used."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe.cells import (
    LABEL,
    LAST_ROWS,
    NUMBER,
    Ambiguous,
    Unusable,
    decimal_mark,
    is_summary,
    read_cycles,
    read_dimension,
    read_time,
)
from ridgepoint.fixpipe.header import REQUIRED, SEPARATORS, Columns, columns_of, find_header

# Too many separators for a title: a row that was saved with another separator than the header's.
TABULAR = re.compile(f"([{SEPARATORS}])(.*?\\1){{3}}")
WHOLE_AS_FLOAT = r"(\d+)[.,]0+"
SUMMARY = "a summary of other rows, not a test"


class Skipped(NamedTuple):
    line: int
    test_id: str
    reason: str


class Test(NamedTuple):
    line: int
    test_id: str
    m: int
    k: int
    n: int
    shape: str
    time_us: float
    cycles: float  # as the file states them

    @property
    def figures(self) -> tuple[float, ...]:
        return self.m, self.k, self.n, self.time_us


class _Row(NamedTuple):
    line: int
    id: str = ""
    m: str = ""
    k: str = ""
    n: str = ""
    shape: str = ""
    time: str = ""
    cycles: str = ""
    # Why the cells cannot be trusted to be under their headings.
    fault: str = ""


def parse_measurements(text: str) -> tuple[pd.DataFrame, list[Skipped]]:
    """A row for each Test, and the rows that are none."""
    lines = io.StringIO(text, newline=None).readlines()
    start, separator = find_header(lines)
    rows = list(_rows(lines, start, separator))
    decimal = decimal_mark([row.time for row in rows if not row.fault], separator)
    tests: list[Test] = []
    skipped = []
    for index, (row, test_id) in enumerate(zip(rows, _test_ids(rows), strict=True)):
        try:
            test = _test(row, test_id, decimal)
            stands_out = index >= len(rows) - LAST_ROWS and _numbered(rows[0].id) and not _numbered(test_id)
            if stands_out and is_summary(test_id, test.figures, [above.figures for above in tests]):
                raise Unusable(SUMMARY)
            tests.append(test)
        except Unusable as reason:
            skipped.append(Skipped(row.line, test_id, str(reason)))
        except Ambiguous as error:
            raise RidgepointError(f"line {row.line}: {error}") from error
    if not tests:
        reasons = "; ".join(f"line {row.line}: {row.reason}" for row in skipped[:3]) + ("; ..." if skipped[3:] else "")
        why = f"{len(skipped)} skipped ({reasons})" if skipped else "there is nothing below the header"
        raise RidgepointError(f"no usable row: {why}")
    return pd.DataFrame(tests), skipped


def _numbered(test_id: str) -> bool:
    return any(map(str.isdigit, test_id))


def _test(row: _Row, test_id: str, decimal: str | None) -> Test:
    if row.fault:
        raise Unusable(row.fault)
    if LABEL.fullmatch(test_id or row.shape):
        raise Unusable(SUMMARY)
    time = read_time(row.time, decimal)
    m = read_dimension("M", row.m, decimal)
    k = read_dimension("K", row.k, decimal)
    n = read_dimension("N", row.n, decimal)
    return Test(row.line, test_id or f"line {row.line}", m, k, n, row.shape, time, read_cycles(row.cycles, decimal))


def _test_ids(rows: list[_Row]) -> list[str]:
    """A program that made floats of the dimensions made floats of the ids too. Ids such as 1.0, 1.1 stay."""
    ids = [row.id if row.id.isprintable() else "".join(c if c.isprintable() else " " for c in row.id) for row in rows]
    if all(re.fullmatch(WHOLE_AS_FLOAT, test_id) for test_id in ids if test_id[:1].isdigit()):
        return [re.sub(f"^{WHOLE_AS_FLOAT}$", r"\1", test_id) for test_id in ids]
    return ids


def _rows(lines: list[str], start: int, separator: str) -> Iterator[_Row]:
    """The rows below each header. Files that were joined may each have a title and their own order of columns."""
    columns: Columns = {}
    width = 0
    # Lines of one cell: titles if a header follows, and otherwise listed as skipped.
    lone: list[_Row] = []
    for line, cells in _records(lines, start, separator):
        filled, content = len(cells) - cells.count(""), "".join(cells)
        # Looking for "pipe" spares nearly every row the slower test.
        if not columns or ("pipe" in content.casefold() and REQUIRED.keys() <= columns_of(cells).keys()):
            yield from (row for row in lone if TABULAR.search(lines[row.line - 1].strip(separator + "\n")))
            columns, width, lone = columns_of(cells), len(cells), []
        elif filled == 1:
            lone.append(_Row(line, fault=f"not a row of the table: {content!r:.40}"))
        elif filled:
            yield from lone
            lone = []
            unfinished = line == len(lines) and not lines[-1].endswith("\n")
            if unfinished and len(cells) < width and columns.get("cycles") == [len(cells) - 1]:
                cells[-1], unfinished = "", False  # only the count may be cut short
            fault = _fault(cells, columns, width, unfinished)
            cells += [""] * (width - len(cells))
            fields = {
                field: _agreed(line, field, [cells[place] for place in places]) if places[1:] else cells[places[0]]
                for field, places in columns.items()
            }
            yield _Row(line, **fields, fault=fault)
    yield from lone


def _records(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, list(map(str.strip, cells))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise RidgepointError(f"line {line}: {error}; check the quotes there") from error


def _agreed(line: int, field: str, cells: list[str]) -> str:
    """The value of a field that has several columns."""
    value, *others = sorted(set(cells) - {""}) or [""]
    if others:
        raise RidgepointError(
            f"line {line}: two {field} columns disagree ({value!r:.40} and {others[0]!r:.40}); remove one"
        )
    return value


def _fault(cells: list[str], columns: Columns, width: int, unfinished: bool) -> str:
    if cells[0].startswith("#") and not cells[0][1:].isdigit():
        return "commented out with #"
    if any(cells[width:]):
        return f"{len(cells)} cells under {width} headings; quote any cell that holds the separator"
    if len(cells) < width:
        if unfinished and any(len(cells) - 1 in places for places in columns.values()):
            return "the file ends in the middle of this row"
        shapes = [cells[place] for place in columns.get("shape", []) if place < len(cells)]
        if any(NUMBER.fullmatch(shape.replace(",", ".")) for shape in shapes):
            return f"{len(cells)} cells under {width} headings, and a number under Shape; a cell is missing"
    return ""
