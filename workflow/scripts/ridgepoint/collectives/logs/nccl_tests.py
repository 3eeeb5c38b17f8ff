"""The output of nccl-tests, rccl-tests and our own benchmark, as runs of rows."""

import math
import re

from ridgepoint.collectives.logs.printed_run import Row, Run
from ridgepoint.collectives.trace import TELLING

NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
HEADING = re.compile(r"# *(?:nThread \d|size +count +type )")
TAG = re.compile(r"\[\d+,\d+\]<std(?:out|err)>:|\x1b\[[0-9;]*m")
RANK = re.compile(r"#\s+Rank\s+(\d+)(?:\s+Group\s+(\d+))?\s+Pid\s+\d+\s+on\s+(\S+)\s+device\s*\d*\s*(?:\[.*?\])?(.*)")
DEBUG = re.compile(r"(?<!\S)(\S*):\d+:\d+ \[-?\d+\] (?:\S+ )?NCCL (?:INFO|WARN)")
LAST_FIELD = re.compile(rf"N/A|{NUMBER}|sum|mulsum|prod|max|min|avg|none|float|double|half")
FAILURE = re.compile(r"Test (?:\w+ )?failure")
LIBRARY_CODE = re.compile(r"nccl-library=(\d{4,6})")
# No line that we read is longer, and the patterns are slow on one that is.
LONGEST_LINE = 2000


def parse_log(text: str) -> list[Run]:
    """Text with no run in it gives one that is empty."""
    reader = _Reader()
    for number, line in enumerate(_without_prefixes(text), start=1):
        reader.read(line, number)
    return [run for run in reader.runs if run.columns or run.hosts or run.program or run.failure] or [Run()]


def _without_prefixes(text: str) -> list[str]:
    """Launchers put a tag, a rank or a time before each line. The table's heading shows what that looks like."""
    lines = [line[:LONGEST_LINE] for line in TAG.sub("", text).splitlines()]
    prefix = next((line[: found.start()] for line in lines if (found := HEADING.search(line))), "").strip()
    if not prefix:
        return lines
    words = (re.sub(r"\d+", r"\\d+", re.escape(word)) for word in prefix.split())
    pattern = re.compile(r"\s*" + r"\s+".join(words) + " ?")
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
        if "CCL " in line and TELLING.search(line):
            self.run.debug[line[max(line.find("NCCL INFO"), 0) :]] = None
        if "NCCL " in line and (debug := DEBUG.search(line)):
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
                self._rank(int(rank[1]), rank[3], rank[4].strip())
            return
        words = line[1:].split()
        if library := LIBRARY_CODE.search(line):
            self._start_if(bool(self.run.hosts or self.run.columns))
            self.run.library_code = int(library[1])
        elif words[:2] == ["Blocking", "Enabled:"]:
            self.run.modes.add("blocking")
        elif words[:3] == ["Reducing", "maxBytes", "to"]:
            self.run.options += f" maxBytes {''.join(words[3:4])}"
        elif words[:3] == ["Collective", "test", "starting:"]:
            self._start_if(bool(self.run.program or self.run.hosts or self.run.columns))
            self.run.program = words[-1]
        elif words[:1] == ["nThread"]:
            self._start_if(bool(self.run.hosts or self.run.columns))
            self.run.options = line
        elif words[:1] == ["in-place"]:
            self.run.modes.add("in-place")
        elif words[:3] == ["size", "count", "type"] and "busbw" in words:
            self._start_if(self.run.finished)
            self.run.modes |= {"CPU time"} if "cputime" in words else set()
            # Timestamps and the like may follow the last figure, and are not needed.
            needed = max(index for index, word in enumerate(words) if word in ("busbw", "#wrong", "error")) + 1
            self.run.columns = ["time" if word == "cputime" else word for word in words[:needed]]
        elif words[:3] == ["Out", "of", "bounds"] and words[-1] in ("OK", "FAILED"):
            self._abandon_row()
            self.run.wrong |= words[-1] == "FAILED"
            self.run.mixed = self.run.mixed or ("one table has two endings" if self.run.finished else "")
            self.run.finished = True

    def _rank(self, rank: int, host: str, gpu: str) -> None:
        if rank in self.run.hosts and not self.run.mixed:
            self.run.mixed = f"two processes, on {self.run.hosts[rank]} and {host}, each print a rank {rank}"
        self.run.hosts[rank] = host
        self.run.gpus |= {gpu} - {""}

    def _start_if(self, is_new_run: bool) -> None:
        if is_new_run:
            self.cells = []
            self.runs.append(Run())

    def _cells(self, cells: list[str], number: int) -> None:
        if len(cells) > 2 and cells[0].isdecimal() and cells[1].isdecimal() and cells[2][0].isalpha():
            self._abandon_row()
            # Some versions leave `redop` blank for a collective that has none.
            if "redop" in self.run.columns and len(cells) > 3 and not cells[3][0].isalpha():
                cells.insert(3, "none")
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
            self.run.empty_rows += 1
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
