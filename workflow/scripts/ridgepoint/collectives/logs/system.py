"""What a time was measured on, and how. Only times of one system can be compared."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ridgepoint.collectives.logs.printed_run import Run

# Options of nccl-tests that change what is timed: how its heading gives each, and the value that changes nothing.
OPTIONS = {"graph": 0, "agg iters": 1, "unalign": 0}


class System(NamedTuple):
    """An empty field is unknown, and agrees with anything."""

    gpu: str = ""
    library: str = ""
    datatype: str = ""
    redop: str = ""
    mode: str = ""

    def differences(self, other: "System") -> list[tuple[str, str, str]]:
        triples = zip(self._fields, self, other, strict=True)
        return [(name, own, its) for name, own, its in triples if own and its and own.lower() != its.lower()]

    def describe(self) -> str:
        return "; ".join(f"{name} {value}" for name, value in self._asdict().items() if value)

    def unlike(self, rivals: "System") -> str:
        pairs = self.differences(rivals)
        return " and ".join(f"its {name} is {ours}, and its rivals' {theirs}" for name, ours, theirs in pairs)


def system_of(run: Run, version: str) -> System:
    first, modes = run.rows[0], set(run.modes)
    for option, plain in OPTIONS.items():
        if (given := re.search(rf"\b{option}: (\d+)", run.options)) and int(given[1]) != plain:
            # How often a graph is launched is a count of iterations, not another way to run.
            modes.add("graph" if option == "graph" else f"{option} {given[1]}")
    if first.root not in (None, -1, 0):
        modes.add(f"root {first.root}")
    mode = ", ".join(sorted(modes)) or ("plain" if run.options else "")
    redop = "" if first.redop == "none" else first.redop or ""
    return System(" + ".join(sorted(run.gpus)), _version(run.library_code, version), first.datatype, redop, mode)


def common_system(times: Iterable[tuple[System, bool]]) -> System:
    """Of one group's systems, each with whether it was automatic: the one that can be decided, or the best measured."""
    counts = Counter(times)

    def merit(system: System) -> tuple[int, bool, int]:
        alike = [(automatic, count) for (other, automatic), count in counts.items() if not system.differences(other)]
        kinds = {automatic for automatic, _ in alike}
        return len(kinds), True in kinds, sum(count for _, count in alike)

    common = System()
    for system in sorted(dict.fromkeys(system for system, _ in counts), key=merit, reverse=True):
        if not system.differences(common):
            common = System(*(ours or theirs for ours, theirs in zip(common, system, strict=True)))
    return common


def _version(code: int, printed: str) -> str:
    if found := re.search(r"\d+\.\d+\.\d+", printed):
        return found[0]
    major, rest = divmod(code, 10000 if code >= 10000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}" if code else ""
