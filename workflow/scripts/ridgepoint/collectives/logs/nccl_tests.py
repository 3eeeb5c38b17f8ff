"""The output of nccl-tests, rccl-tests and our own benchmark, as runs of rows."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
HEADING = re.compile(r"# *(?:nThread \d|size +count +type )")
TAG = re.compile(r"\[\d+,\d+\]<std(?:out|err)>:|\x1b\[[0-9;]*m")
RANK = re.compile(r"#\s+Rank\s+(\d+)(?:\s+Group\s+(\d+))?\s+Pid\s+\d+\s+on\s+(\S+)\s+device")
DEBUG = re.compile(r"(?<!\S)(\S*):\d+:\d+ \[-?\d+\] (?:\S+ )?NCCL (?:INFO|WARN)")
LAST_FIELD = re.compile(rf"N/A|{NUMBER}|sum|prod|max|min|avg|none|float|double|half")
FAILURE = re.compile(r"Test (?:\w+ )?failure")
FORCED = re.compile(r"NCCL_(ALGO|PROTO) set by environment to (\S+)")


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
    hosts: dict[int, str] = field(default_factory=dict)  # by rank
    forced: dict[str, str] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    in_place_only: bool = False
    rows: list[Row] = field(default_factory=list)
    wrong: bool = False
    failure: str = ""
    unreadable_line: int = 0
    finished: bool = False


def parse_log(text: str) -> list[Run]:
    reader = _Reader()
    for number, line in enumerate(_without_prefixes(text), start=1):
        reader.read(line, number)
    return [run for run in reader.runs if run.columns or run.hosts or run.program or run.failure]


def _without_prefixes(text: str) -> list[str]:
    """Launchers put a tag, a rank or a time before each line. The table's heading shows what that looks like."""
    lines = TAG.sub("", text).splitlines()
    prefix = next((line[: found.start()] for line in lines if (found := HEADING.search(line))), "").strip()
    if not prefix:
        return lines
    pattern = re.compile(
        r"\s*" + r"\s+".join(re.sub(r"\d+", r"\\d+", re.escape(word)) for word in prefix.split()) + " ?"
    )
    return [line[found.end() :] if (found := pattern.match(line)) else line for line in lines]


class _Reader:
    def __init__(self) -> None:
        self.runs = [Run()]
        self.debug_hosts: set[str] = set()
        # The start of a row that a debug line has split, and where it began.
        self.cells: list[str] = []
        self.row_line = 0

    @property
    def run(self) -> Run:
        return self.runs[-1]

    def read(self, line: str, number: int) -> None:
        if "NCCL " in line and (debug := DEBUG.search(line)):
            if forced := FORCED.search(line):
                self.run.forced[forced[1].lower()] = forced[2]
            line = self._before_debug(line[: debug.start()], debug[1])
        line = line.strip()
        if FAILURE.search(line):
            self.run.failure = self.run.failure or line
        elif line.startswith("#"):
            self._comment(line)
        elif line and self.run.columns and not self.run.finished:
            self._cells(line.split(), number)

    def _before_debug(self, head: str, fused: str) -> str:
        """A debug line begins with its host's name, which sticks to the last field printed before it."""
        if not head:
            self.debug_hosts.add(fused)
        if not head or head.rstrip().endswith("]"):
            return head.partition("[")[0]
        hosts = [host for host in {*self.run.hosts.values(), *self.debug_hosts} if fused.endswith(host)]
        if hosts:
            return head + fused.removesuffix(max(hosts, key=len))
        last = LAST_FIELD.match(fused)
        return head + (last[0] if last else "")

    def _comment(self, line: str) -> None:
        if rank := RANK.match(line):
            self._start_if(bool(self.run.columns))
            # With split communicators, the first group's times are printed.
            if not int(rank[2] or 0):
                self.run.hosts[int(rank[1])] = rank[3]
            return
        words = line[1:].split()
        if words[:3] == ["Collective", "test", "starting:"]:
            self._start_if(bool(self.run.program or self.run.hosts or self.run.columns))
            self.run.program = words[-1]
        elif words[:1] == ["nThread"]:
            self._start_if(bool(self.run.hosts or self.run.columns))
        elif words[:1] == ["in-place"]:
            self.run.in_place_only = True
        elif words[:3] == ["size", "count", "type"] and "busbw" in words:
            self._start_if(self.run.finished)
            # Timestamps and the like may follow the last figure, and are not needed.
            needed = max(index for index, word in enumerate(words) if word in ("busbw", "#wrong", "error")) + 1
            self.run.columns = ["time" if word == "cputime" else word for word in words[:needed]]
        elif words[:3] == ["Out", "of", "bounds"] and words[-1] in ("OK", "FAILED"):
            self._abandon_row()
            self.run.wrong |= words[-1] == "FAILED"
            self.run.finished = True

    def _start_if(self, is_new_run: bool) -> None:
        if is_new_run:
            self.cells = []
            self.runs.append(Run())

    def _cells(self, cells: list[str], number: int) -> None:
        if len(cells) > 2 and cells[0].isdecimal() and cells[1].isdecimal() and cells[2][0].isalpha():
            self._abandon_row()
            self.cells, self.row_line = cells, number
        elif self.cells and all(map(LAST_FIELD.fullmatch, cells[:3])):
            self.cells += cells
        if len(self.cells) >= len(self.run.columns):
            try:
                self._finish_row()
                self.cells = []
            except ValueError:
                self._abandon_row()

    def _finish_row(self) -> None:
        if int(self.cells[0]) == 0:
            return
        named = list(zip(self.run.columns, self.cells, strict=False))
        # Out-of-place comes first.
        first = dict(reversed(named))
        time_us = float(first.get("time", "nan"))
        if not 0 < time_us < math.inf or int(first["size"]) >= 1 << 63:
            raise ValueError
        # An old log's `error` is a rounding difference, which its last lines judge.
        self.run.wrong |= any(name == "#wrong" and not re.match(r"N/A|0(?![.\d])", cell) for name, cell in named)
        root = int(first["root"]) if "root" in first else None
        size, elements, busbw = int(first["size"]), int(first["count"]), float(first["busbw"])
        self.run.rows.append(Row(size, elements, first["type"], first.get("redop"), root, time_us, busbw))

    def _abandon_row(self) -> None:
        if self.cells and self.cells[0] != "0":
            self.run.unreadable_line = self.run.unreadable_line or self.row_line
        self.cells = []
