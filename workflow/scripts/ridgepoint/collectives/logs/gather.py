"""Logs on disk to one table of times, with a list of what was left out and why."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.launch_record import Record, find_record
from ridgepoint.collectives.logs import identify
from ridgepoint.collectives.logs.log_files import judge, log_files
from ridgepoint.collectives.logs.nccl_tests import Row, Run, parse_log
from ridgepoint.collectives.logs.times_table import COLUMNS
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.vocabulary import AUTO, format_size, split_choice

Case = tuple[Group, str]


@dataclass
class Collected:
    table: pd.DataFrame
    problems: list[tuple[Path, str]]
    ran: dict[Case, dict[int, str]]  # the library's own account of its choice, by size
    records: list[tuple[Path, Record]]


@dataclass
class _Sweep:
    path: Path
    case: Case
    repeat: int | None
    rows: list[Row]


@dataclass
class _Reading:
    sweeps: list[_Sweep] = field(default_factory=list)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    ran: dict[Case, dict[int, str]] = field(default_factory=dict)
    records: list[tuple[Path, Record]] = field(default_factory=list)
    # A launch can fail before it names its ranks; its folder and name then say which case it was.
    failed: set[Case | tuple[Path, str | None, str]] = field(default_factory=set)


def collect(paths: Iterable[Path]) -> Collected:
    reading = _Reading()
    for path in log_files(paths):
        try:
            _read(path, reading)
        except ValueError as error:
            reading.problems.append((path, str(error)))
    sound = [
        sweep
        for sweep in reading.sweeps
        if not {sweep.case, (sweep.path.parent, sweep.case[0].collective, sweep.case[1])} & reading.failed
    ]
    table = pd.DataFrame(_rows(sound, reading), columns=list(COLUMNS)).astype(COLUMNS)
    return Collected(table, reading.problems, reading.ran, reading.records)


def _read(path: Path, reading: _Reading) -> None:
    text = path.read_text("utf-8-sig", errors="replace")
    named_choice, repeat = identify.from_file_name(path.name)
    record = find_record(text)
    if record:
        reading.records.append((path, record))
    runs = parse_log(text) or [Run()]
    for number, run in enumerate(runs, start=1):
        place = f"run {number}: " if len(runs) > 1 else ""
        choice = named_choice or identify.choice_in_text(run)
        status, reason = (record.status, record.reason) if record and record.status != "ok" else judge(run)
        if status != "ok":
            # The automatic choice is the yardstick, so its good repeats still count, unless it computes wrongly.
            barred = status == "wrong" or (status != "incomplete" and choice != AUTO)
            reading.problems.append((path, place + reason + ("; no repeat of this case is used" if barred else "")))
            if barred:
                collective = identify.collective_named(run.program or path.name)
                known = run.hosts and (collective or run.rows)
                reading.failed.add((_group(run, path), choice) if known else (path.parent, collective, choice))
            continue
        case = (_group(run, path), choice)
        if record and record.trace:
            reading.ran[case] = {int(size): ran for size, ran in record.trace.ran.items()}
        if not record or record.timed:
            reading.sweeps += [_Sweep(path, case, repeat, rows) for rows in _cycles(run)]
            reading.problems += [(path, place + caveat) for caveat in _caveats(run, case[0])]


def _group(run: Run, path: Path) -> Group:
    collective = (
        identify.collective_of(run, path.name) if run.rows else identify.collective_named(run.program or path.name)
    )
    return Group(collective or "", len(set(run.hosts.values())), len(run.hosts))


def _kind(row: Row) -> tuple[str, str | None, int | None]:
    return row.datatype, row.redop, row.root


def _cycles(run: Run) -> list[list[Row]]:
    """One list for each pass over the sizes. Rounding can give two neighbouring rows one size."""
    cycles: list[list[Row]] = []
    for row in run.rows:
        if _kind(row) != _kind(run.rows[0]):
            continue
        if not cycles or row.size < cycles[-1][-1].size:
            cycles.append([row])
        elif row.size > cycles[-1][-1].size:
            cycles[-1].append(row)
    return cycles


def _caveats(run: Run, group: Group) -> Iterable[str]:
    if run.in_place_only:
        yield "has only in-place times, which are used instead"
    if len(set(map(_kind, run.rows))) > 1:
        yield "has several data types, operations or roots; only the first is used"
    if odd := [row for row in run.rows if not identify.busbw_agrees(row, group.collective, group.ranks)]:
        yield f"its bus bandwidth at {odd[0].size} bytes is not that of {group.collective} on {group.ranks} ranks"


def _rows(sweeps: list[_Sweep], reading: _Reading) -> Iterable[tuple[object, ...]]:
    taken: dict[Case, set[int]] = defaultdict(set)
    datatypes: dict[Group, str] = {}
    sources: dict[Group, Path] = {}
    # Repeats with a number of their own choose first.
    for sweep in sorted(sweeps, key=lambda sweep: sweep.repeat is None):
        group, choice = sweep.case
        datatype = sweep.rows[0].datatype
        if datatypes.setdefault(group, datatype) != datatype:
            reading.problems.append((sweep.path, f"not used: it times {datatype}, and its rivals {datatypes[group]}"))
            continue
        first = 1 if sweep.repeat is None else sweep.repeat
        repeat = next(number for number in itertools.count(first) if number not in taken[sweep.case])
        ran = reading.ran.get(sweep.case, {}) if AUTO not in split_choice(choice) else {}
        fell_back = [row.size for row in sweep.rows if ran.get(row.size, choice) != choice]
        if fell_back and not taken[sweep.case]:
            sizes = ", ".join(map(format_size, fell_back))
            reading.problems.append(
                (sweep.path, f"the library ran {ran[fell_back[0]]} instead at {sizes}; not used there")
            )
        if sweep.repeat is None and choice == AUTO and sources.setdefault(group, sweep.path) != sweep.path:
            doubt = f"its name gives no choice, so it counts as a repeat of {sources[group].name}; see `parse --help`"
            reading.problems.append((sweep.path, doubt))
        taken[sweep.case].add(repeat)
        yield from (
            (*group, row.size, *split_choice(choice), repeat, row.time_us)
            for row in sweep.rows
            if row.size not in fell_back
        )
