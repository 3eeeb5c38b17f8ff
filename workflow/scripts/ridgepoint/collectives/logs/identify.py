"""Which collective a run measured: from the log's name, its text, or the shape of its rows."""

import re

from ridgepoint.collectives.logs.printed_run import Row, Run
from ridgepoint.collectives.vocabulary import COLLECTIVES, bus_factor

# Longer names come before those they contain. No rule can name the others, but their logs are read.
KNOWN = (*COLLECTIVES, "alltoallv", "alltoall", "sendrecv", "hypercube", "scatter", "gather")
FORM = "<collective>.<auto|algo-proto>.<repeat>.log"


def collective_named(text: str) -> str | None:
    bare = re.sub(r"[-_]", "", text.lower())
    return next((name for name in KNOWN if name.replace("_", "") in bare), None)


def collective_of(run: Run, file_name: str) -> str:
    if name := collective_named(run.program):
        return name
    possible = _possible(run.rows[-1])
    if (name := collective_named(file_name)) and (name in possible or name not in COLLECTIVES):
        return name
    possible = [name for name in possible if busbw_agrees(run.rows[-1], name, len(run.hosts))]
    # At two ranks nothing tells all_reduce from sendrecv, which is run far less.
    if len(possible) == 1 or possible[:1] == ["all_reduce"]:
        return possible[0]
    raise ValueError(f"it does not say which collective it measured; name it {FORM}")


def busbw_agrees(row: Row, collective: str, ranks: int) -> bool:
    """Whether the printed bus bandwidth follows from size and time, within the digits that both are printed with."""
    recomputed = row.size / row.time_us / 1e3 * bus_factor(collective, ranks)
    slack = 0.05 if row.time_us >= 1e7 else 0.001 + 0.005 / row.time_us
    return abs(recomputed - row.printed_busbw) <= 0.0051 + slack * recomputed


def _possible(row: Row) -> list[str]:
    reduces, rooted = row.redop not in (None, "none"), row.root not in (None, -1)
    if rooted:
        return ["reduce"] if reduces else ["broadcast", "scatter", "gather"]
    if not reduces:
        return ["all_gather"] if row.redop is None else ["all_gather", "alltoall"]
    bits = re.search(r"\d+", row.datatype)
    element = int(bits[0]) // 8 if bits else {"half": 2, "double": 8}.get(row.datatype, 4)
    return ["all_reduce", "sendrecv"] if row.size == row.elements * element else ["reduce_scatter"]
