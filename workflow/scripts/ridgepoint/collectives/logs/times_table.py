"""The table of times that `parse` writes and `decide` reads, also after a spreadsheet has saved it."""

import csv
import math
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.collectives.logs.identify import KNOWN
from ridgepoint.collectives.logs.system import System
from ridgepoint.collectives.vocabulary import ALGORITHMS, AUTO, PROTOCOLS, TABLE_LIMIT, canonical
from ridgepoint.core.limits import lines_of, open_text
from ridgepoint.errors import RidgepointError

COLUMNS = {
    "collective": "str",
    "nodes": "int64",
    "ranks": "int64",
    "bytes": "int64",
    "algo": "str",
    "proto": "str",
    "repeat": "int64",
    "time_us": "float64",
}
# A table may lack these, as one typed by hand does.
CONTEXT = [*System._fields, "hosts"]
ALL_COLUMNS = COLUMNS | dict.fromkeys(CONTEXT, "str")


def read_table(path: Path) -> pd.DataFrame:
    with open_text(path) as opened:
        file = lines_of(opened, path, TABLE_LIMIT)
        header_line, separator, names = _header(file, path)
        readers = _readers(separator)
        places = [names.index(column) for column in COLUMNS]
        others = [names.index(column) if column in names else len(names) for column in CONTEXT]
        times: dict[tuple[Any, ...], float] = {}
        rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for cells in rows:
                if not "".join(cells).strip() or cells[0].startswith("#") or _names(cells) == names:
                    continue
                if len(cells) <= max(places) or "".join(cells[len(names) :]).strip():
                    raise ValueError(f"it has {len(cells)} cells, and the header {len(names)}")
                *key, time_us = (read(cells[place].strip()) for read, place in zip(readers, places, strict=True))
                context = (sys.intern(" ".join("".join(cells[place : place + 1]).split())) for place in others)
                if times.setdefault((*key, *context), time_us) != time_us:
                    raise ValueError("an earlier line has another time for this repeat; number each repeat differently")
        except (ValueError, csv.Error) as error:
            raise RidgepointError(f"{path}, line {header_line + rows.line_num}: {error}") from error
    if not times:
        raise RidgepointError(f"{path} has no times; write it with `ridgepoint collectives parse LOGS -o {path.name}`")
    whole = [(*key[: -len(CONTEXT)], time_us, *key[-len(CONTEXT) :]) for key, time_us in times.items()]
    return pd.DataFrame(whole, columns=list(ALL_COLUMNS)).astype(ALL_COLUMNS)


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


def _readers(separator: str) -> list[Callable[[str], Any]]:
    def name(column: str, known: list[str]) -> Callable[[str], str]:
        @cache
        def read(cell: str) -> str:
            if found := canonical(cell, dict.fromkeys(known, "")):
                return found
            raise ValueError(f"{column} is {cell!r}, not one of {', '.join(known)}")

        return read

    def whole(column: str, least: int) -> Callable[[str], int]:
        def read(cell: str) -> int:
            # A size in scientific notation has lost digits, and `1.000` may be a thousand.
            match = re.fullmatch(r"\+?([0-9]{1,18})(?:[.,]00?)?", cell)
            if not match or int(match[1]) < least:
                raise ValueError(
                    f"{column} is {cell!r}; write a whole number from {least}, in full, with no separators"
                )
            return int(match[1])

        return read

    def time(cell: str) -> float:
        # Where commas do not separate cells they are decimal marks, unless they could be grouping thousands.
        decimal_comma = separator == ";" or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell)
        try:
            value = float(cell.replace(",", ".") if decimal_comma else cell)
        except ValueError:
            value = math.nan
        if not 0 < value < math.inf:
            raise ValueError(f"time_us is {cell!r}; write a positive number with no thousands separator")
        return value

    counts = [whole("nodes", 1), whole("ranks", 1), whole("bytes", 0)]
    choice = [name("algo", [AUTO, *ALGORITHMS]), name("proto", [AUTO, *PROTOCOLS])]
    return [name("collective", list(KNOWN)), *counts, *choice, whole("repeat", 0), time]
