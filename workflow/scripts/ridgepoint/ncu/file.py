"""The launches in a report or a CSV file."""

from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.errors import RidgepointError
from ridgepoint.ncu.csv_reader import EXPORT, read_csv
from ridgepoint.ncu.names import GPU_NAME, metric_name
from ridgepoint.ncu.numbers import unit_scale

REPORT_MAGIC = b"NVR\0"


def read_launches(path: Path) -> pd.DataFrame:
    """A row per launch, as `read_csv` gives it."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        # Peeking leaves the start of a pipe in place.
        if file.buffer.peek().startswith(REPORT_MAGIC) or path.suffix == ".ncu-repz":  # type: ignore[attr-defined]
            return _read_report(path)
        return read_csv(file, str(path))


def _read_report(path: Path) -> pd.DataFrame:
    try:
        import ncu_report
    except ImportError as error:
        raise RidgepointError(f"{path}: NVIDIA's ncu-report package does not load here ({error}); {EXPORT}") from error

    report = ncu_report.load_report(str(path))
    launches = [_launch(action) for stream in report for action in stream]
    if not launches:
        raise RidgepointError(
            f"{path}: found no launches. The report is empty, cut short, or newer than the ncu-report package; "
            f"copy it again, or {EXPORT}"
        )
    return pd.DataFrame(launches)


def _launch(action: Any) -> dict[str, Any]:
    gpu = action.metric_by_name(GPU_NAME)
    launch = {"kernel": action.name(action.NameBase_DEMANGLED), "gpu": gpu.value() if gpu else ""}
    for printed in action.metric_names():
        if name := metric_name(printed):
            metric = action.metric_by_name(printed)
            if (scale := unit_scale(metric.unit())) and isinstance(metric.value(), int | float):
                launch[name] = metric.value() * scale
    return launch
