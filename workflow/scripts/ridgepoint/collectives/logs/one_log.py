"""What one log holds: its sweeps, the library's account of them, and what is wrong with it."""

from dataclasses import dataclass, field
from pathlib import Path

from ridgepoint.collectives.launch_record import Record, Trace, find_record
from ridgepoint.collectives.logs import forced, identify
from ridgepoint.collectives.logs.log_files import judge
from ridgepoint.collectives.logs.nccl_tests import parse_log
from ridgepoint.collectives.logs.printed_run import Row, Run
from ridgepoint.collectives.logs.sweeps import caveats, cycles
from ridgepoint.collectives.logs.system import System, system_of
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.trace import trace_of
from ridgepoint.collectives.vocabulary import AUTO, LOG_LIMIT
from ridgepoint.core.limits import read_text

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
    sweeps: list[list[Row]]


@dataclass
class Log:
    record: Record | None = None
    runs: list[Measured] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # A launch can fail before it names its ranks; its folder and name then say which case it was.
    barred: set[Case | tuple[Path, str | None, str]] = field(default_factory=set)


def read_log(path: Path) -> Log:
    text = read_text(path, LOG_LIMIT)
    log, runs = Log(find_record(text)), parse_log(text) or [Run()]
    for number, run in enumerate(runs, start=1):
        try:
            problems = _take(run, path, log)
        except ValueError as error:
            problems = [str(error)]
        log.problems += [f"run {number}: {problem}" if len(runs) > 1 else problem for problem in problems]
    return log


def _take(run: Run, path: Path, log: Log) -> list[str]:
    record, named = log.record, forced.from_file_name(path.name)
    status, reason = (record.status, record.reason) if record and record.status != "ok" else judge(run)
    if status == "incomplete":
        return [reason]
    # A failed run can have rows but no ranks, without which their shape says nothing.
    whole = run.rows and run.hosts
    collective = (
        identify.collective_of(run, path.name) if whole else identify.collective_named(run.program or path.name)
    )
    group = Group(collective or "", len(set(run.hosts.values())), len(run.hosts))
    choice, doubts = forced.choice_of(run, group.collective, named)
    if status != "ok":
        # The automatic choice is the yardstick, so its good repeats still count, unless it computes wrongly.
        if status != "wrong" and choice == AUTO:
            return [reason]
        log.barred.add((group, choice) if run.hosts and collective else (path.parent, collective, choice))
        return [f"{reason}; no repeat of this case is used"]

    trace = (record and record.trace) or trace_of(["\n".join(run.debug)], group)
    timed, said = not record or record.timed, bool(named.choice or named.doubt or trace.overrides)
    system, hosts = system_of(run, trace.version), frozenset(run.hosts.values())
    log.runs.append(
        Measured(path, group, choice, named.repeat, said, system, hosts, trace, cycles(run) if timed else [])
    )
    if not record and choice == AUTO and (tuners := trace.tuners + ["ridgepoint"] * trace.plugin_ranks):
        doubts.append(f"a tuner steered its automatic choice ({', '.join(tuners)}); gains are relative to that")
    return [*doubts, *caveats(run, group)] if timed else []
