"""Logs on disk to one table of times, with a list of what was left out and why."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.cluster.hosts import compress
from ridgepoint.collectives.logs.one_log import Case, Logs, Measured, log_files, read_log
from ridgepoint.collectives.logs.system import System, common_system
from ridgepoint.collectives.logs.times_table import as_table
from ridgepoint.collectives.trace import Trace
from ridgepoint.collectives.vocabulary import AUTO, Group, format_size, split_choice

# GPUs that NVLink joins across hosts.
RACK_SCALE = re.compile(r"\bG[BH][23]00\b")


@dataclass
class Collected(Logs):
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    ran: dict[Case, dict[int, str]] = field(default_factory=dict)  # the library's own account of its choice, by size

    @property
    def automatic(self) -> dict[Group, dict[int, str]]:
        return {group: ran for (group, choice), ran in self.ran.items() if choice == AUTO}

    @property
    def automatic_traces(self) -> list[Trace]:
        return [run.trace for run in self.runs if run.choice == AUTO]

    @property
    def tuners(self) -> list[str]:
        return sorted({name for trace in self.automatic_traces for name in trace.tuners})


def collect(paths: Iterable[Path]) -> Collected:
    found = Collected()
    for path in log_files(paths):
        read_log(path, found)
    found.runs = [run for run in found.runs if not found.bars(run)]
    _count_nodes_as_the_library(found)
    found.runs = list(_alike(found))
    for run in found.runs:
        found.ran.setdefault((run.group, run.choice), {}).update(run.ran)
    found.table = as_table(_rows(found))
    return found


def _count_nodes_as_the_library(found: Collected) -> None:
    """A rule matches on the library's count. One run's debug lines give it for all on the same hosts."""
    counts = {(run.hosts, run.group.ranks): run.trace.nodes for run in found.runs if run.trace.nodes}
    for run in found.runs:
        key = run.hosts, run.group.ranks
        if key not in counts and len(run.hosts) > 1 and RACK_SCALE.search(run.system.gpu):
            doubt = (
                f"its {len(run.hosts)} hosts count as {len(run.hosts)} nodes, but NCCL counts hosts joined by NVLink "
                "as one, and would pass over such rules; add a run with NCCL_DEBUG=INFO, or drop `nodes=` from qz.txt"
            )
            found.problems.append((run.path, doubt))
        nodes = counts.setdefault(key, run.group.nodes)
        run.group = run.group._replace(nodes=run.trace.nodes or nodes)


def _alike(found: Collected) -> Iterator[Measured]:
    systems: dict[Group, list[tuple[System, bool]]] = defaultdict(list)
    for run in found.runs:
        systems[run.group].append((run.system, run.choice == AUTO))
    common = {group: common_system(own) for group, own in systems.items()}
    for run in found.runs:
        if unlike := run.system.unlike(common[run.group]):
            found.problems.append((run.path, f"not used: {unlike}. Parse each system's logs on their own"))
        else:
            # Only a probe says which library our own launches had.
            run.system = run.system._replace(library=run.system.library or common[run.group].library)
            yield run


def _rows(found: Collected) -> Iterator[tuple[object, ...]]:
    taken: dict[Case, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))  # the sizes of each repeat
    unnamed: dict[Group, Path] = {}
    # Repeats with a number of their own choose first.
    for run in sorted((run for run in found.runs if run.sweeps), key=lambda run: run.repeat is None):
        case, hosts = (run.group, run.choice), compress(run.hosts)
        ran = run.ran or found.ran[case]
        fell_back = [row.size for row in run.sweeps[0] if not _obeys(ran.get(row.size, run.choice), run.choice)]
        if fell_back and (run.ran or not taken[case]):
            sizes = ", ".join(map(format_size, fell_back))
            doubt = f"the library ran {ran[fell_back[0]]} instead of {run.choice} at {sizes}; not used there"
            found.problems.append((run.path, doubt))
        first = unnamed.setdefault(run.group, run.path) if run.repeat is None and run.choice == AUTO else run.path
        if first != run.path and not run.named:
            doubt = f"its name gives no choice, so it counts as a repeat of {first.name}; see `parse --help`"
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
