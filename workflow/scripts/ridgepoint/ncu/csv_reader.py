"""ncu's CSV, raw or details page, as a data frame with a row per launch."""

import csv
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ridgepoint.errors import RidgepointError
from ridgepoint.ncu.metrics import DURATION
from ridgepoint.ncu.names import GPU_NAME, metric_name
from ridgepoint.ncu.numbers import NOT_MEASURED, SECONDS, readings, unit_scale

EXPORT = "export it again with `LC_ALL=C ncu --import REPORT --csv --page raw --print-units base`"
HEADER = re.compile(r'kernel name *"? *([,;\t])|([,;\t]) *"? *kernel name')
LAUNCH_ID = re.compile(r"\d+([.,]0+)?")

Launch = dict[str, Any]

# A cell may list a value for each of a kernel's instructions.
csv.field_size_limit(1 << 30)


def read_csv(lines: Iterable[str], origin: str) -> pd.DataFrame:
    """Columns are `kernel`, `gpu` and the metrics that we use, in seconds, bytes and hertz.

    A file may hold several tables, with the program's output around them. Each line is split alone, so that a stray
    quote in that output cannot swallow a table.
    """
    tables: list[_Table] = []
    refused = False
    for number, line in enumerate(lines, start=1):
        if "kernel name" in line.lower() and (header := HEADER.search(line.lower())):
            tables.append(_Table(line, header[1] or header[2], origin))
        elif "ERR_NVGPUCTRPERM" in line:
            refused = True
        elif tables:
            tables[-1].add(line, number)
    if launches := [launch for table in tables for launch in table.finish()]:
        return pd.DataFrame(launches)
    if refused:
        raise RidgepointError(
            f"{origin}: ncu was not allowed to read the counters (ERR_NVGPUCTRPERM). Profile in a container with "
            "SYS_ADMIN, or on a host with NVreg_RestrictProfilingToAdminUsers=0"
        )
    raise RidgepointError(
        f"{origin}: found no launches under a header with `ID` and `Kernel Name`. Give a .ncu-rep, or {EXPORT} "
        "and save it as UTF-8"
    )


class _Table:
    """The lines after one header."""

    def __init__(self, header: str, delimiter: str, origin: str) -> None:
        self.delimiter, self.origin, self.line = delimiter, origin, 0
        names = [cell.lstrip("\ufeff").strip(' "').lower() for cell in self._split(header)[0]]
        self.columns = {name: index for index, name in enumerate(names)}
        self.is_details = "metric value" in self.columns
        self.metrics = [(index, metric) for index, name in enumerate(names) if (metric := metric_name(name))]
        self.last_needed = self.columns.get("metric value", max((index for index, _ in self.metrics), default=0))
        self.units: list[str] = []
        self.launches: list[Launch] = []
        self.by_id: dict[tuple[str, str], Launch] = {}
        self.decimal_mark = ""
        self.undecided: list[tuple[Launch, str, str, float, int]] = []

    def add(self, line: str, number: int) -> None:
        self.line = number
        cells, whole = self._split(line)
        identity, kernel = self._cell(cells, "id"), self._cell(cells, "kernel name")
        if not identity and not kernel and not self.launches and len(cells) > self.last_needed and any(cells):
            self.units = cells
        if not LAUNCH_ID.fullmatch(identity) or not kernel or kernel.isdecimal():
            return
        if whole <= self.last_needed:
            raise self._error("the row is cut short")
        if self.is_details:
            self._add_detail(cells, identity, kernel)
        else:
            launch = self._new_launch(cells, kernel)
            for index, metric in self.metrics:
                self._store(launch, metric, cells[index], self.units[index] if self.units else "")

    def finish(self) -> list[Launch]:
        for launch, metric, text, scale, line in self.undecided:
            if not self.decimal_mark:
                self.line = line
                raise self._error(f"{text} could be a decimal or thousands, and no other number in the table tells")
            launch[metric] = readings(text)[self.decimal_mark] * scale
        return self.launches

    def _add_detail(self, cells: list[str], identity: str, kernel: str) -> None:
        key = (identity, self._cell(cells, "process id"))
        if key not in self.by_id:
            self.by_id[key] = self._new_launch(cells, kernel)
        launch, name, unit = self.by_id[key], self._cell(cells, "metric name"), self._cell(cells, "metric unit")
        if metric := metric_name(name, unit, self._cell(cells, "body item label")):
            self._store(launch, metric, self._cell(cells, "metric value"), unit)

    def _new_launch(self, cells: list[str], kernel: str) -> Launch:
        capability = self._cell(cells, "cc")
        gpu = self._cell(cells, GPU_NAME) or (f"compute capability {capability}" if capability else "")
        self.launches.append({"kernel": kernel, "gpu": gpu})
        return self.launches[-1]

    def _store(self, launch: Launch, metric: str, text: str, unit: str) -> None:
        text, unit = text.strip(), unit.strip()
        if text.lower() in NOT_MEASURED:
            return
        scale = unit_scale(unit)
        if scale is None or (metric == DURATION and unit.lower() not in SECONDS):
            raise self._error(f"{metric} has the unknown unit `{unit}`" if unit else f"{metric} has no unit")
        values = readings(text)
        if len(values) == 1 and not self.decimal_mark:
            (self.decimal_mark,) = values
        if self.decimal_mark in values:
            launch[metric] = values[self.decimal_mark] * scale
        elif len(values) < 2:
            cause = f"has another decimal mark than the `{self.decimal_mark}` before it" if values else "is no number"
            raise self._error(f"`{text[:40]}` for {metric} {cause}")
        elif values["."] == values[","]:
            launch[metric] = values["."] * scale
        else:
            self.undecided.append((launch, metric, text, scale, self.line))

    def _split(self, line: str) -> tuple[list[str], int]:
        """The cells, and how many of them are whole: a line may end inside quotes."""
        try:
            cells = next(csv.reader([line.rstrip("\r\n") + "\n"], delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error:  # a line of the program's output
            return [], 0
        return cells, len(cells) - (bool(cells) and cells[-1].endswith("\n"))

    def _cell(self, cells: list[str], column: str) -> str:
        index = self.columns.get(column, len(cells))
        return cells[index].strip() if index < len(cells) else ""

    def _error(self, problem: str) -> RidgepointError:
        return RidgepointError(f"{self.origin}, line {self.line}: {problem}; {EXPORT}")
