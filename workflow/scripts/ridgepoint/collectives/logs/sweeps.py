"""A run as sweeps: passes over the sizes, each of which is one repeat."""

import re
from collections.abc import Iterator

from ridgepoint.collectives.logs.identify import busbw_agrees
from ridgepoint.collectives.logs.printed_run import Row, Run
from ridgepoint.collectives.plan import Group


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
