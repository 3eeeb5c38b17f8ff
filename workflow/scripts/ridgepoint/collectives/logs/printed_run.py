"""One run of nccl-tests as it was printed: whether it is a measurement, and its passes over the sizes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ridgepoint.collectives.vocabulary import Group, bus_factor


class Row(NamedTuple):
    size: int
    elements: int
    datatype: str
    redop: str | None  # None where the log has no such column
    root: int | None
    time_us: float
    printed_busbw: float


@dataclass
class Run:
    program: str = ""
    options: str = ""  # the line that starts with `nThread`
    library_code: int = 0  # 22809 for 2.28.9
    hosts: dict[int, str] = field(default_factory=dict)  # by rank
    gpus: set[str] = field(default_factory=set)
    debug: dict[str, None] = field(default_factory=dict)  # the library's telling lines, each once
    modes: set[str] = field(default_factory=set)  # ways of timing that the headings show
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    empty_rows: int = 0  # those of size 0
    wrong: bool = False
    failure: str = ""
    mixed: str = ""  # what shows that several processes printed it, each on its own
    unreadable_line: int = 0
    finished: bool = False


def busbw_agrees(row: Row, collective: str, ranks: int) -> bool:
    """Whether the printed bus bandwidth follows from size and time, within the digits that both are printed with."""
    recomputed = row.size / row.time_us / 1e3 * bus_factor(collective, ranks)
    slack = 0.05 if row.time_us >= 1e7 else 0.001 + 0.005 / row.time_us
    return abs(recomputed - row.printed_busbw) <= 0.0051 + slack * recomputed


def judge(run: Run) -> tuple[str, str]:
    """A status (ok, wrong, failed or incomplete) and the reason for it."""
    if run.mixed:
        return "incomplete", (
            f"mixes the tables of processes that never ran together ({run.mixed}), and is not used; "
            "build the tests with MPI=1"
        )
    if run.wrong:
        return "wrong", "reports wrong values"
    if run.failure:
        return "failed", f"failed: {run.failure}"
    if not (run.columns or run.hosts or run.program):
        return "incomplete", "is empty, or not the output of nccl-tests or rccl-tests"
    if not run.finished:
        last = f"after {run.rows[-1].size} bytes" if run.rows else "before its first time"
        return "incomplete", f"is cut off {last}, and is not used"
    if run.unreadable_line:
        return "incomplete", f"line {run.unreadable_line} is not a whole row of the table, so the run is not used"
    if not run.rows:
        return "incomplete", "has no time for a size above 0"
    if not run.hosts:
        return "incomplete", "has no `#  Rank` lines to count ranks and nodes by; give the whole output"
    return "ok", ""


def cycles(run: Run) -> list[list[Row]]:
    """Rounding can give neighbouring rows one size; those are no repeats."""
    rows = [row for row in run.rows if _kind(row) == _kind(run.rows[0])]
    if len({row.size for row in rows}) == 1:
        # Only the options can say whether these are passes over one size, or one pass over sizes that round to it.
        printed = len(rows) + run.empty_rows * len(rows) // len(run.rows)
        passes = max(printed // _sizes_asked(run.options), 1)
        return [[row] for row in rows[:: max(len(rows) // passes, 1)]]
    found: list[list[Row]] = []
    for row in rows:
        if not found or row.size < found[-1][-1].size:
            found.append([row])
        elif row.size > found[-1][-1].size:
            found[-1].append(row)
    return found


def caveats(run: Run, group: Group) -> Iterator[str]:
    if "in-place" in run.modes:
        yield "has only in-place times, which are used instead"
    if group.ranks == 1:
        yield "has one rank, so nothing was sent; for several processes, build the tests with MPI=1"
    if len(set(map(_kind, run.rows))) > 1:
        yield "has several data types, operations or roots; only the first is used"
    if odd := [row for row in run.rows if not busbw_agrees(row, group.collective, group.ranks)]:
        yield f"its bus bandwidth at {odd[0].size} bytes is not that of {group.collective} on {group.ranks} ranks"


def _kind(row: Row) -> tuple[str, str | None, int | None]:
    return row.datatype, row.redop, row.root


def _sizes_asked(options: str) -> int:
    bounds = {name: int(value) for name, value in re.findall(r"(minBytes|maxBytes) (\d{1,19})", options)}
    step = re.search(r"step: ([1-9]\d{0,18})\((factor|bytes)\)", options)
    if len(bounds) < 2 or not step:
        return 1
    first, last, by = bounds["minBytes"], bounds["maxBytes"], int(step[1])
    count = (last - first) // by + 1 if step[2] == "bytes" else sum(first * by**power <= last for power in range(64))
    return max(count, 1)
