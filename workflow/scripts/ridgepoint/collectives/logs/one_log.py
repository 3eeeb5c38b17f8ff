"""Finding logs, and what one holds: its sweeps, the library's account of them, and what is wrong with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ridgepoint.collectives.launch_record import Record, find_record
from ridgepoint.collectives.logs.identify import choice_of, collective_named, collective_of, from_file_name
from ridgepoint.collectives.logs.nccl_tests import parse_log
from ridgepoint.collectives.logs.printed_run import Row, Run, caveats, cycles, judge
from ridgepoint.collectives.logs.system import System, system_of
from ridgepoint.collectives.trace import Trace, trace_of
from ridgepoint.collectives.vocabulary import AUTO, Group
from ridgepoint.core.limits import read_text
from ridgepoint.errors import RidgepointError

LOG_LIMIT = 256  # MiB
Case = tuple[Group, str]


@dataclass
class Measured:
    """A sound run. An untimed probe has only its trace."""

    path: Path
    group: Group
    choice: str
    repeat: int | None
    named: bool  # whether anything says which choice it is
    system: System
    hosts: frozenset[str]
    trace: Trace
    ran: dict[int, str]  # the trace's, by size as a number
    sweeps: list[list[Row]]


@dataclass
class Logs:
    records: list[tuple[Path, Record]] = field(default_factory=list)
    runs: list[Measured] = field(default_factory=list)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    # A launch can fail before it names its ranks; its folder and name then say which case it was.
    barred: set[Case | tuple[Path, str | None, str]] = field(default_factory=set)

    def bars(self, run: Measured) -> bool:
        return bool({(run.group, run.choice), (run.path.parent, run.group.collective, run.choice)} & self.barred)


def log_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder stands for the .log and .out files anywhere below it."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise RidgepointError(f"{path} does not exist; give logs, or folders of them")
        files = sorted(filter(_is_log, path.rglob("*"))) if path.is_dir() else [path]
        if not files:
            raise RidgepointError(f"{path} holds no .log or .out file; give other files by name")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _is_log(path: Path) -> bool:
    return path.suffix.lower() in (".log", ".out") and not path.name.startswith(".") and path.is_file()


def read_log(path: Path, found: Logs) -> None:
    text = read_text(path, LOG_LIMIT)
    record, runs = find_record(text), parse_log(text)
    found.records += [(path, record)] if record else []
    for number, run in enumerate(runs, start=1):
        try:
            problems = _take(run, path, record, found)
        except ValueError as error:
            problems = [str(error)]
        found.problems += [(path, f"run {number}: {problem}" if len(runs) > 1 else problem) for problem in problems]


def _take(run: Run, path: Path, record: Record | None, found: Logs) -> list[str]:
    named = from_file_name(path.name)
    status, reason = (record.status, record.reason) if record and record.status != "ok" else judge(run)
    if status == "incomplete":
        return [reason]
    # A failed run can have rows but no ranks, without which their shape says nothing.
    whole = run.rows and run.hosts
    collective = collective_of(run, path.name) if whole else collective_named(run.program or path.name)
    group = Group(collective or "", len(set(run.hosts.values())), len(run.hosts))
    choice, doubts = choice_of(run, group.collective, named)
    if status != "ok":
        # The automatic choice is the yardstick, so its good repeats still count, unless it computes wrongly.
        if status != "wrong" and choice == AUTO:
            return [reason]
        found.barred.add((group, choice) if run.hosts and collective else (path.parent, collective, choice))
        return [f"{reason}; no repeat of this case is used"]

    trace = (record and record.trace) or trace_of(["\n".join(run.debug)], group)
    timed, said = not record or record.timed, bool(named.choice or named.doubt or trace.overrides)
    system, hosts = system_of(run, trace.version), frozenset(run.hosts.values())
    ran, sweeps = {int(size): own for size, own in trace.ran.items()}, cycles(run) if timed else []
    found.runs.append(Measured(path, group, choice, named.repeat, said, system, hosts, trace, ran, sweeps))
    if not record and choice == AUTO and (tuners := trace.tuners + ["ridgepoint"] * trace.plugin_ranks):
        doubts.append(f"a tuner steered its automatic choice ({', '.join(tuners)}); gains are relative to that")
    return [*doubts, *caveats(run, group)] if timed else []
