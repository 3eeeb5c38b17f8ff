"""What a measurement file's cells hold: numbers, or a spreadsheet's summary of the rows above."""

import math
import re
import statistics
from collections.abc import Sequence
from functools import lru_cache

NO_TIME = {"n/a", "na", "#n/a", "error"}
LARGEST_DIMENSION = 1 << 24
# Far beyond any unit mistake. Within it, no figure that is derived from a time overflows.
TIME_RANGE_US = (1e-15, 1e15)

NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)")
# 1,024 or 1.024: a thousands separator in one country, a decimal mark in the next.
TWO_READINGS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
GROUPED = re.compile(r"[1-9]\d{0,2}([.,' \u00a0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
LABEL = re.compile(
    r"\W*+((grand ?|sub-?)?totals?|sum|summary|overall|avg|average|mean|median|std(_?dev|ev)?|合计|总计|小计|平均值?)"
    r"( *\(.*\))?\W*",
    re.IGNORECASE,
)
# So many rows at a file's end are also checked by their numbers.
LAST_ROWS = 10


class Unusable(Exception):
    """The row is skipped, for this reason."""


class Ambiguous(Exception):
    """The cell could be either of two numbers, and the file does not say which."""

    def __init__(self, name: str, text: str) -> None:
        whole, fraction = re.split("[.,]", text)
        super().__init__(
            f"{name} {text} could be {whole}{fraction} or {whole}.{fraction}0; write the one that you mean"
        )


def decimal_mark(times: Sequence[str], separator: str) -> str | None:
    """The file's decimal mark, as its times show it; None if they leave that open."""
    marked = {mark: [time for time in times if mark in time and time[-1].isdigit()] for mark in ".,"}
    if marked["."] and marked[","]:
        return None
    if marked[","]:
        return "," if separator == ";" or not all(map(TWO_READINGS.fullmatch, marked[","])) else None
    return "." if marked["."] or separator == "," else None


def read_time(text: str, decimal: str | None) -> float:
    if not text or text.casefold() in NO_TIME:
        raise Unusable(f"time is {text or 'empty'}")
    time = _number("time", text, decimal)
    if not TIME_RANGE_US[0] <= time <= TIME_RANGE_US[1]:
        raise Unusable(f"time {text} is out of range")
    return time


def read_cycles(text: str, decimal: str | None) -> float:
    """NaN if there is no clear number: the row is usable without it."""
    try:
        return _number("Cycle", text, decimal) if text else math.nan
    except (Unusable, Ambiguous):
        return math.nan


@lru_cache(maxsize=1 << 14)
def read_dimension(name: str, text: str, decimal: str | None) -> int:
    if not text:
        raise Unusable(f"{name} is empty")
    value = _number(name, text, decimal)
    if not value.is_integer():
        if TWO_READINGS.fullmatch(text):
            raise Ambiguous(name, text)
        raise Unusable(f"{name} {text} is not a whole number")
    if value > LARGEST_DIMENSION:
        raise Unusable(f"{name} {text} is over the limit of {LARGEST_DIMENSION}")
    return int(value)


def is_summary(label: str, figures: Sequence[float], above: Sequence[Sequence[float]]) -> bool:
    """For a label that is unknown, or that a test could have too, such as `max`: the figures must show it."""
    if len(above) < 2:
        return False
    columns = list(zip(*above, strict=True))
    repeats = all(min(column) == max(column) for column in columns[:-1])  # their mean is as good as another repeat
    return any(
        all(
            math.isclose(summarise(column), figure, rel_tol=1e-3)
            for column, figure in zip(columns, figures, strict=True)
        )
        for summarise in ((math.fsum, statistics.fmean, min, max) if label and not repeats else (math.fsum,))
    )


def _number(name: str, text: str, decimal: str | None) -> float:
    plain = text
    if grouped := GROUPED.fullmatch(text):
        if decimal is None and TWO_READINGS.fullmatch(text):
            raise Ambiguous(name, text)
        if grouped[1] != decimal:
            plain = text.replace(grouped[1], "")
    plain = plain.lower().replace(",", ".").replace("−", "-")
    if not NUMBER.fullmatch(plain):
        raise Unusable(f"{name} {text!r:.40} is not a number")
    value = float(plain)
    if not math.isfinite(value):
        raise Unusable(f"{name} {text} is not finite")
    if value <= 0:
        raise Unusable(f"{name} {text} is {'negative' if value else 'zero'}")
    return value
