"""Logs on disk to one table of times, with a list of what was left out and why."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.cluster.hosts import compress
from ridgepoint.collectives.launch_record import Record, Trace
from ridgepoint.collectives.logs.log_files import log_files
from ridgepoint.collectives.logs.one_log import Case, Measured, read_log
from ridgepoint.collectives.logs.system import System, common_system
from ridgepoint.collectives.logs.times_table import ALL_COLUMNS
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.vocabulary import AUTO, format_size, split_choice

# GPUs that NVLink joins across hosts.
RACK_SCALE = re.compile(r"\bG[BH][23]00\b")


@dataclass
class Collected:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    ran: dict[Case, dict[int, str]] = field(default_factory=dict)  # the library's own account of its choice, by size
    records: list[tuple[Path, Record]] = field(default_factory=list)
    automatic_traces: list[Trace] = field(default_factory=list)

    @property
    def automatic(self) -> dict[Group, dict[int, str]]:
        return {group: ran for (group, choice), ran in self.ran.items() if choice == AUTO}

    @property
    def tuners(self) -> list[str]:
        return sorted({name for trace in self.automatic_traces for name in trace.tuners})


def collect(paths: Iterable[Path]) -> Collected:
    found, runs, barred = Collected(), [], set()
    for path in log_files(paths):
        log = read_log(path)
        runs += log.runs
        barred |= log.barred
        found.problems += [(path, problem) for problem in log.problems]
        found.records += [(path, log.record)] if log.record else []
    runs = [
        run
        for run in runs
        if not {(run.group, run.choice), (run.path.parent, run.group.collective, run.choice)} & barred
    ]
    _count_nodes_as_the_library(runs, found)
    runs = list(_alike(runs, found))
    for run in runs:
        found.ran.setdefault((run.group, run.choice), {}).update(
            (int(size), ran) for size, ran in run.trace.ran.items()
        )
    found.automatic_traces = [run.trace for run in runs if run.choice == AUTO]
    found.table = pd.DataFrame(_rows(runs, found), columns=list(ALL_COLUMNS)).astype(ALL_COLUMNS)
    return found


def _count_nodes_as_the_library(runs: list[Measured], found: Collected) -> None:
    """A rule matches on the library's count. One run's debug lines give it for all on the same hosts."""
    counts = {(run.hosts, run.group.ranks): run.trace.nodes for run in runs if run.trace.nodes}
    for run in runs:
        key = run.hosts, run.group.ranks
        if key not in counts and len(run.hosts) > 1 and RACK_SCALE.search(run.system.gpu):
            doubt = (
                f"its {len(run.hosts)} hosts count as {len(run.hosts)} nodes, but NCCL counts hosts joined by NVLink "
                "as one, and would pass over such rules; add a run with NCCL_DEBUG=INFO, or drop `nodes=` from qz.txt"
            )
            found.problems.append((run.path, doubt))
        nodes = counts.setdefault(key, run.group.nodes)
        run.group = run.group._replace(nodes=run.trace.nodes or nodes)


def _alike(runs: list[Measured], found: Collected) -> Iterator[Measured]:
    systems: dict[Group, list[tuple[System, bool]]] = defaultdict(list)
    for run in runs:
        systems[run.group].append((run.system, run.choice == AUTO))
    common = {group: common_system(own) for group, own in systems.items()}
    for run in runs:
        if unlike := run.system.unlike(common[run.group]):
            found.problems.append((run.path, f"not used: {unlike}. Parse each system's logs on their own"))
        else:
            # Only a probe says which library our own launches had.
            run.system = run.system._replace(library=run.system.library or common[run.group].library)
            yield run


def _rows(runs: list[Measured], found: Collected) -> Iterator[tuple[object, ...]]:
    taken: dict[Case, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))  # the sizes of each repeat
    unnamed: dict[Group, Path] = {}
    # Repeats with a number of their own choose first.
    for run in sorted((run for run in runs if run.sweeps), key=lambda run: run.repeat is None):
        case, hosts = (run.group, run.choice), compress(run.hosts)
        ran = {int(size): choice for size, choice in run.trace.ran.items()} or found.ran[case]
        fell_back = [row.size for row in run.sweeps[0] if not _obeys(ran.get(row.size, run.choice), run.choice)]
        if fell_back and (run.trace.ran or not taken[case]):
            sizes = ", ".join(map(format_size, fell_back))
            found.problems.append(
                (run.path, f"the library ran {ran[fell_back[0]]} instead of {run.choice} at {sizes}; not used there")
            )
        if (
            run.repeat is None
            and run.choice == AUTO
            and unnamed.setdefault(run.group, run.path) != run.path
            and not run.named
        ):
            doubt = (
                f"its name gives no choice, so it counts as a repeat of {unnamed[run.group].name}; see `parse --help`"
            )
            found.problems.append((run.path, doubt))
        numbers = itertools.count(1 if run.repeat is None else run.repeat)
        for rows in run.sweeps:
            repeat = next(number for number in numbers if taken[case][number].isdisjoint(row.size for row in rows))
            taken[case][repeat].update(row.size for row in rows)
            for row in rows:
                if row.size not in fell_back:
                    yield *run.group, row.size, *split_choice(run.choice), repeat, row.time_us, *run.system, hosts


def _obeys(ran: str, forced: str) -> bool:
    return all(asked in (AUTO, got) for asked, got in zip(split_choice(forced), split_choice(ran), strict=True))
