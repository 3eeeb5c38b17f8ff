"""Finding a measurement file's header, separator and columns."""

import csv
import re

from ridgepoint.errors import RidgepointError

# Where each field is in a row. A column that the header repeats has several places.
Columns = dict[str, list[int]]

SEPARATORS = ",;\t|"
LINES_SEARCHED = 1000
REQUIRED = {"id": "Test_ID", "m": "M", "k": "K", "n": "N", "time": "AIC_FixPipe_Time(us)"}
# Keyed by the name in lower case, without spaces or punctuation.
FIELDS = {"testid": "id", "m": "m", "k": "k", "n": "n", "shape": "shape", "cycle": "cycles", "cycles": "cycles"}
FIELDS |= {f"aicfixpipetime{unit}": "time" for unit in ("", "us", "μs")}


def find_header(lines: list[str]) -> tuple[int, str]:
    """The index of the header's line, and its separator. What stands above it is a title."""
    nearest: tuple[int, list[str], Columns] = (0, [], {})
    for index, line in enumerate(lines[:LINES_SEARCHED]):
        for separator in SEPARATORS if re.search("test|pipe", line, re.IGNORECASE) else "":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            found = columns_of(cells)
            if REQUIRED.keys() <= found.keys():
                return index, separator
            if len(found) > len(nearest[2]):
                nearest = (index, cells, found)
    index, cells, found = nearest
    if len(found) < 2:
        raise RidgepointError(
            f"no header such as {','.join(REQUIRED.values())} in the first {LINES_SEARCHED} lines; "
            "the file must be CSV, saved as UTF-8"
        )
    missing = ", ".join(name for field, name in REQUIRED.items() if field not in found)
    raise RidgepointError(f"line {index + 1}: the header has no column {missing}; it has {cells!r:.300}")


def columns_of(cells: list[str]) -> Columns:
    columns: Columns = {}
    for place, cell in enumerate(cells):
        if field := FIELDS.get(re.sub(r"[\W_]+", "", cell.casefold())):
            columns.setdefault(field, []).append(place)
    if "cycles" in columns:
        del columns["cycles"][1:]  # it only checks the clock, so a second one is no reason to refuse a file
    return columns
