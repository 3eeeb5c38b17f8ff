"""Time the current run's sizes and shapes a second time, and print how far the ratios to cuBLAS moved.

Run it in the work folder, on the run's GPU. The run is left as it is.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ridgepoint.core import config
from ridgepoint.core.files import read_json
from ridgepoint.measure.session import open_session
from ridgepoint.measure.sgemm_stages import time_shapes, time_squares
from ridgepoint.store.run import BINARY, Run, require_current_run
from ridgepoint.tabulate import rates
from ridgepoint.tabulate.measurements import read_measurements, timed

STEADY_MS = 0.3
SHOWN = 10


def ratios(folder: Path) -> pd.DataFrame:
    table = rates.medians(timed(read_measurements(folder, ["timing", "shapes"])), read_json(folder / "ceilings.json"))
    return table[~table["is_baseline"]].set_index(["shape", "kernel"])[["ms", "baseline_ms", "vs_baseline"]]


def main() -> None:
    run = require_current_run()
    with tempfile.TemporaryDirectory() as scratch, open_session(run, config.load()) as session:
        for file in ("run.json", "build.json", "verify.txt", "ceilings.json", BINARY):
            shutil.copy(run.folder / file, scratch)
        for stage in (time_squares, time_shapes):
            stage(replace(session, run=Run(scratch)))
        table = ratios(run.folder).assign(again=ratios(Path(scratch))["vs_baseline"])
    table["moved_pct"] = 100 * (table["again"] / table["vs_baseline"] - 1)
    steady = table[["ms", "baseline_ms"]].min(axis="columns") >= STEADY_MS
    for title, rows in {
        f"The kernel and cuBLAS both take {STEADY_MS} ms or more": table[steady],
        "One of them takes less": table[~steady],
    }.items():
        moved = rows["moved_pct"].abs()
        print(f"{title}: {len(rows)} ratios moved by {moved.max():.2f}% at most, and {moved.median():.2f}% typically")
        print(f"{rows.loc[moved.nlargest(SHOWN).index].to_string(float_format='{:.4g}'.format)}\n")


if __name__ == "__main__":
    main()
