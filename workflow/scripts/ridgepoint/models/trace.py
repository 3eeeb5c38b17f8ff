"""The products in a file that `ridgepoint exec --trace` wrote, also after a spreadsheet has saved it."""

import csv
import re
from collections import Counter
from pathlib import Path

from ridgepoint.core.limits import read_text
from ridgepoint.errors import RidgepointError
from ridgepoint.models.products import LARGEST_SIDE, Product

LIMIT_MIB = 16
COLUMNS = ("dtype", "layout", "batch", "m", "n", "k", "calls")
LAYOUTS = ("NN", "NT", "TN", "TT")
ROUTINES = ("gemm", "trsm", "syrk", "syrkx", "potrf", "attention", "attention_backward")  # only the first is listed
CUT = "the file seems cut short, so trace the program again"
SEPARATORS = ",;\t|"
# With one kind of mark between its thousands, or with a fraction of zeros that could not be such a group.
WHOLE_NUMBER = re.compile(r"([+-]?(?:\d{1,18}|[1-9]\d{0,2}([,.'’ \u00a0\u202f])\d{3}(?:\2\d{3}){0,4}))(?:[.,]0{1,2})?")


def is_trace(path: Path) -> bool:
    """By its suffix or, since `exec --trace` takes any name, by its first column."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".csv", ".tsv") or file.read(len("dtype")) == b"dtype"


def read_trace(path: Path) -> list[Product]:
    """Most work first. Calls with an empty side multiply nothing."""
    lines = read_text(path, LIMIT_MIB).split("\n")
    start, separator, columns = _header(path, lines)
    calls: Counter[tuple[str, str, int, int, int, int]] = Counter()
    for number, line in enumerate(lines[start:], start=start + 1):
        cells = _cells(line, separator)
        if not any(cells) or line.lstrip().startswith("#") or set(COLUMNS) <= set(cells):
            continue
        row = dict(zip(columns, cells, strict=False))
        if any(column in columns and column not in row for column in (*COLUMNS, "flops")):
            raise RidgepointError(f"{path}, line {number}: it has too few cells for a product; {CUT}")
        if (routine := row.get("routine") or "gemm") not in ROUTINES:
            raise RidgepointError(f"{path}, line {number}: “{routine[:40]}” is none of {', '.join(ROUTINES)}")
        if routine != "gemm":
            continue
        dtype, layout, *counts = (row[column] for column in COLUMNS)
        if layout.upper() not in LAYOUTS or not re.fullmatch(r"[a-z][a-z0-9_]{0,15}", dtype):
            raise RidgepointError(f"{path}, line {number}: expected a type such as fp32, and a layout such as NT")
        batch, m, n, k, count = (_number(path, number, *cell) for cell in zip(COLUMNS[2:], counts, strict=True))
        flops = str(2 * batch * m * n * k * count)
        if number == len(lines) and row.get("flops", flops) != flops and flops.startswith(row["flops"]):
            raise RidgepointError(f"{path}, line {number}: it ends in the middle of `flops`; {CUT}")
        if min(batch, m, n, k, count) > 0:
            calls[dtype, layout.upper(), batch, m, n, k] += count
    products = [
        Product((f"{batch}x" if batch > 1 else "") + f"{m}x{n}x{k}-{layout}", m, n, k, count, layout, batch, dtype)
        for (dtype, layout, batch, m, n, k), count in calls.items()
    ]
    if not products:
        raise RidgepointError(f"{path} lists no products: the program made none through cuBLAS")
    return sorted(products, key=lambda product: (-product.flops, product.name, product.dtype))


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, start=1):
        for separator in SEPARATORS if "dtype" in line.lower() else "":
            if set(COLUMNS) <= set(cells := _cells(line, separator)):
                return number, separator, cells
    raise RidgepointError(
        f"{path} is no trace: no line names the columns {', '.join(COLUMNS)}. `ridgepoint exec --trace` writes one; "
        "save it as UTF-8 CSV"
    )


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in cells]


def _number(path: Path, line: int, column: str, text: str) -> int:
    if not (match := WHOLE_NUMBER.fullmatch(text)):
        raise RidgepointError(f"{path}, line {line}: `{column}` is “{text[:40]}”; make it a whole number")
    number = int(match[1].replace(match[2] or " ", ""))
    if column != "calls" and number > LARGEST_SIDE:
        raise RidgepointError(f"{path}, line {line}: `{column}` is over {LARGEST_SIDE:,}")
    return number
