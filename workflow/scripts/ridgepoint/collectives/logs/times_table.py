"""The table of times that `parse` writes and `decide` reads, also after a spreadsheet has saved it."""

import csv
import math
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.logs.identify import KNOWN
from ridgepoint.collectives.logs.system import System
from ridgepoint.collectives.vocabulary import ALGORITHMS, AUTO, GROUP, PROTOCOLS, canonical
from ridgepoint.core.limits import read_lines
from ridgepoint.errors import RidgepointError

TABLE_LIMIT = 256  # MiB
COLUMNS = [*GROUP, "bytes", "algo", "proto", "repeat", "time_us"]
NAMES = {"collective": KNOWN, "algo": (AUTO, *ALGORITHMS), "proto": (AUTO, *PROTOCOLS)}
LEAST = {"nodes": 1, "ranks": 1, "bytes": 0, "repeat": 0}
# A table may lack these, as one typed by hand does.
CONTEXT = [*System._fields, "hosts"]


def as_table(rows: Iterable[tuple[object, ...]]) -> pd.DataFrame:
    types = dict.fromkeys(COLUMNS + CONTEXT, "str") | dict.fromkeys(LEAST, "int64") | {"time_us": "float64"}
    return pd.DataFrame(rows, columns=COLUMNS + CONTEXT).astype(types)


def read_table(path: Path) -> pd.DataFrame:
    file = read_lines(path, TABLE_LIMIT)
    header_line, separator, names = _header(file, path)
    places = {column: names.index(column) for column in COLUMNS}
    others = [names.index(column) if column in names else len(names) for column in CONTEXT]
    times: dict[tuple[object, ...], object] = {}
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
    try:
        for cells in rows:
            if not "".join(cells).strip() or cells[0].startswith("#") or _names(cells) == names:
                continue
            if len(cells) <= max(places.values()) or "".join(cells[len(names) :]).strip():
                raise ValueError(f"it has {len(cells)} cells, and the header {len(names)}")
            *key, time_us = (_value(column, cells[place].strip(), separator) for column, place in places.items())
            context = (sys.intern(" ".join("".join(cells[place : place + 1]).split())) for place in others)
            if times.setdefault((*key, *context), time_us) != time_us:
                raise ValueError("an earlier line has another time for this repeat; number each repeat differently")
    except (ValueError, csv.Error) as error:
        raise RidgepointError(f"{path}, line {header_line + rows.line_num}: {error}") from error
    if not times:
        raise RidgepointError(f"{path} has no times; write it with `ridgepoint collectives parse LOGS -o {path.name}`")
    return as_table((*key[: -len(CONTEXT)], time_us, *key[-len(CONTEXT) :]) for key, time_us in times.items())


def _header(file: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    missing = list(COLUMNS)
    for number, line in enumerate(file, start=1):
        for separator in ",;\t|" if "collective" in line.lower() or number < 100 else "":
            names = _names(line.split(separator))
            absent = [column for column in COLUMNS if column not in names]
            if not absent:
                if twice := [column for column in COLUMNS if names.count(column) > 1]:
                    raise RidgepointError(f"{path}, line {number}: two columns are named {twice[0]}; remove one")
                return number, separator, names
            missing = min(missing, absent, key=len)
    raise RidgepointError(
        f"{path} has no UTF-8 header with the column {', '.join(missing)}; `collectives parse` writes one"
    )


def _names(cells: list[str]) -> list[str]:
    return ["_".join(re.findall(r"[a-z0-9]+", cell.lower())) for cell in cells]


def _value(column: str, cell: str, separator: str) -> str | int | float:
    if column in NAMES:
        return _name(column, cell)
    if column in LEAST:
        # A size in scientific notation has lost digits, and `1.000` may be a thousand.
        match, least = re.fullmatch(r"\+?([0-9]{1,18})(?:[.,]00?)?", cell), LEAST[column]
        if not match or int(match[1]) < least:
            raise ValueError(f"{column} is {cell!r}; write a whole number from {least}, in full, with no separators")
        return int(match[1])
    # Where commas do not separate cells they are decimal marks, unless they could be grouping thousands.
    decimal_comma = separator == ";" or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell)
    with suppress(ValueError):
        if 0 < (time := float(cell.replace(",", ".") if decimal_comma else cell)) < math.inf:
            return time
    raise ValueError(f"time_us is {cell!r}; write a positive number with no thousands separator")


@cache
def _name(column: str, cell: str) -> str:
    if found := canonical(cell, NAMES[column]):
        return found
    raise ValueError(f"{column} is {cell!r}, not one of {', '.join(NAMES[column])}")
