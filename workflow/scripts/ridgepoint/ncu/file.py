"""The launches in a report or a CSV file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.core.limits import check_size, lines_of, open_text
from ridgepoint.errors import RidgepointError
from ridgepoint.ncu.csv_reader import check_count, read_csv
from ridgepoint.ncu.csv_table import EXPORT, Launch, new_launch
from ridgepoint.ncu.names import GPU_NAME, metric_name
from ridgepoint.ncu.numbers import unit_scale

REPORT_MAGIC = b"NVR\0"
LARGEST_FILE_MIB = 2048


def read_launches(path: Path, warn: Callable[[str], None]) -> pd.DataFrame:
    """A row per launch, as `read_csv` gives it."""
    with open_text(path) as file:
        # Peeking leaves the start of a pipe in place.
        if file.buffer.peek().startswith(REPORT_MAGIC) or path.suffix == ".ncu-repz":  # type: ignore[attr-defined]
            return _read_report(path)
        return read_csv(lines_of(file, path, LARGEST_FILE_MIB), str(path), warn)


def _read_report(path: Path) -> pd.DataFrame:
    try:
        import ncu_report
    except ImportError as error:
        raise RidgepointError(f"{path}: NVIDIA's ncu-report package does not load here ({error}); {EXPORT}") from error

    check_size(path.stat().st_size, path, LARGEST_FILE_MIB)
    report = ncu_report.load_report(str(path))
    check_count(sum(map(len, report)), str(path))
    launches = [_launch(action) for stream in report for action in stream]
    if not launches:
        raise RidgepointError(
            f"{path}: found no launches. The report is empty, cut short, or newer than the ncu-report package; "
            f"copy it again, or {EXPORT}"
        )
    return pd.DataFrame(launches)


def _launch(action: Any) -> Launch:
    def attribute(name: str) -> str:
        metric = action.metric_by_name(name)
        return str(metric.value()) if metric else ""

    capability = ".".join(attribute(f"device__attribute_compute_capability_{part}") for part in ("major", "minor"))
    launch = new_launch(action.name(action.NameBase_DEMANGLED), attribute(GPU_NAME), capability)
    for printed in action.metric_names():
        if name := metric_name(printed):
            metric = action.metric_by_name(printed)
            if (scale := unit_scale(metric.unit())) and isinstance(metric.value(), int | float):
                launch[name] = metric.value() * scale
    return launch
