"""What `ridgepoint roofline` reports about the launches in anyone's profiles."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from ridgepoint.ncu.file import read_launches
from ridgepoint.ncu.gaps import describe_gaps, shares_host_memory
from ridgepoint.ncu.roofline import rates, work_table
from ridgepoint.ncu.uncounted import uncounted_work

LAUNCH_FIELDS = ["kernel", "file", "launch", "gpu", "time_us", "dram_gbps", "invocations", "uncounted"]
UNIT_FIELDS = ["unit", "gflops", "peak_gflops", "dram_intensity", "l2_intensity", "l1_intensity", "pct_of_roof"]
MOST_NAMED = 10


def read_work(paths: Sequence[Path], warn: Callable[[str], None] = lambda _: None) -> tuple[pd.DataFrame, list[str]]:
    """The files' `work_table`s with who was launched, and a message for each file that lacks metrics.

    `level` is the farthest memory that a launch's chip has counters for.
    """
    tables, gaps = [], []
    for path in paths:
        launches = read_launches(path, warn)
        measured = rates(launches)
        about = launches[["kernel", "gpu", "invocations"]].assign(
            file=str(path),
            uncounted=uncounted_work(launches, measured),
            level=shares_host_memory(launches).map({False: "dram", True: "l2"}),
        )
        work = work_table(measured).join(about)
        tables.append(work.assign(busiest=~work.index.duplicated()).rename_axis("launch").reset_index())
        _warn_of_omissions(about, path, warn)
        if (unclear := fp16_outnumbers(tables[-1]) & ~tables[-1]["busiest"]).any():
            warn(
                f"{path}: in {unclear.sum():,} launches, FP16 instructions outnumber the unit shown, by so little that "
                "they may only load constants or convert; --json has both under `units`"
            )
        if gap := describe_gaps(launches, measured, about["uncounted"], str(path)):
            gaps.append(gap)
    return pd.concat(tables, ignore_index=True), gaps


def at_level(work: pd.DataFrame, figure: str) -> pd.Series:
    """Each row's `gbps` or `intensity` at its `level`."""
    return work[f"dram_{figure}"].where(work["level"] == "dram", work[f"l2_{figure}"])


def fp16_outnumbers(work: pd.DataFrame) -> pd.Series:
    """The FP16 rows with more operations than any other unit of their launch."""
    return (work["unit"] == "fp16") & (work["gflops"] == work.groupby(["file", "launch"])["gflops"].transform("max"))


def launch_rows(work: pd.DataFrame) -> list[dict[str, object]]:
    """A row per launch with the figures of its busiest unit, and under `units` those of each unit that did work."""
    rows: list[dict[str, object]] = []
    units: list[dict[str, object]] = []
    for row in work.to_dict("records"):
        figures = {key: row[key] for key in UNIT_FIELDS}
        if row["busiest"]:
            units = []
            rows.append({key: row[key] for key in LAUNCH_FIELDS} | figures | {"units": units})
        if row["gflops"] > 0:
            units.append(figures)
    return rows


def _warn_of_omissions(about: pd.DataFrame, path: Path, warn: Callable[[str], None]) -> None:
    partial = about[about["uncounted"] != ""]
    named = partial.drop_duplicates("kernel").head(MOST_NAMED)
    for row in named.itertuples():
        warn(f"{path}: not counted in launch {row.Index} ({row.kernel:.80}): {row.uncounted}. Its figures are too low")
    if rest := len(partial) - len(named):
        warn(f"{path}: work is not counted in {rest:,} more launches; see `uncounted` in --json")
    if (about["level"] == "l2").any():
        warn(f"{path}: this GPU uses the host's memory and has no DRAM counters, so intensity is per byte from L2")
