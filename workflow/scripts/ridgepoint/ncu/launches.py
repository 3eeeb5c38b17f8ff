"""What `ridgepoint roofline` reports about the launches in anyone's profiles."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.ncu.file import read_launches
from ridgepoint.ncu.gaps import describe_gaps
from ridgepoint.ncu.roofline import rates, work_table

UNIT_FIELDS = ["unit", "gflops", "peak_gflops", "dram_intensity", "l2_intensity", "l1_intensity", "pct_of_roof"]


def read_work(paths: Sequence[Path]) -> tuple[pd.DataFrame, list[str]]:
    """The files' `work_table`s with `file`, `launch`, `kernel` and `gpu`, and a message for each file with gaps."""
    tables, gaps = [], []
    for path in paths:
        launches = read_launches(path)
        measured = rates(launches)
        work = work_table(measured).join(launches[["kernel", "gpu"]]).assign(file=str(path))
        tables.append(work.assign(busiest=~work.index.duplicated()).rename_axis("launch").reset_index())
        if gap := describe_gaps(launches, measured, str(path)):
            gaps.append(gap)
    return pd.concat(tables, ignore_index=True), gaps


def launch_rows(work: pd.DataFrame) -> list[dict[str, Any]]:
    """A row per launch with the figures of its busiest unit, and under `units` those of each unit that did work."""
    rows: list[dict[str, Any]] = []
    for row in work.to_dict("records"):
        figures = {key: row[key] for key in UNIT_FIELDS}
        if row["busiest"]:
            identity = {key: row[key] for key in ("kernel", "file", "launch", "gpu", "time_us", "dram_gbps")}
            rows.append(identity | figures | {"units": []})
        if row["gflops"] > 0:
            rows[-1]["units"].append(figures)
    return rows
