"""Writing a run folder's tables, and reading them back for figures and reports."""

from pathlib import Path

import pandas as pd

from ridgepoint.core.files import read_json
from ridgepoint.core.tables import write_csv
from ridgepoint.store.run_record import Identity
from ridgepoint.tabulate import bench, verification
from ridgepoint.tabulate.clocks import heavy_throttling
from ridgepoint.tabulate.failures import failure_table
from ridgepoint.tabulate.measurements import in_order, read_measurements, read_records, timed
from ridgepoint.tabulate.shapes import shape_table
from ridgepoint.tabulate.sweeps import sweep_table

# Read as text whatever they hold: a shape is called `4096`, and a kernel may be called `NA`.
_TEXT_COLUMNS = (
    *("shape", "kernel", "best_kernel", "sweep", "stage", "unit", "accuracy", "wall", "path", "flags", "defines"),
    *("status", "check", "inputs", "note", "reason", "diagnosis", "throttle", "verdict", "features"),
    *("operator", "bound", "dtype", "worst_shapes", "best_kernels"),
    *("best_wall", "family", "layout", "metrics_shape", "stalls", "advice", "hot_line_1", "hot_line_2", "hot_line_3"),
)
# The quote that write_csv puts before what a spreadsheet would run.
_FORMULA_GUARD = r"^'(?=[=+@-])"


def write_tables(folder: Path) -> dict[str, pd.DataFrame]:
    settings = read_json(folder / "run.json")["settings"]
    built = read_json(folder / "build.json")["kernels"]
    ceilings = read_json(folder / "ceilings.json")
    measured = in_order(read_measurements(folder, ["timing", "shapes", "retime"]), settings["kernels"])
    cases = verification.cases(read_records(folder / "verify.txt"))

    rows = timed(measured)
    first, second = rows[rows["stage"] != "retime"], rows[rows["stage"] == "retime"]
    medians = bench.medians(first, ceilings, built)
    tables = {
        "bench": bench.per_round(first, ceilings, built),
        "bench_median": medians,
        "shapes": shape_table(settings["shapes"], medians, ceilings),
        "sweeps": sweep_table(medians, bench.medians(second, ceilings, built), built),
        "failures": failure_table(measured, cases, built),
        "checks": verification.check_table(cases),
        "accuracy": verification.accuracy_table(cases),
    }
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    return tables


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """An empty cell is "" in a text column and NaN in any other."""
    types = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(folder / f"{name}.csv", dtype=types, keep_default_na=False, na_values=[""])
    texts = table.columns.intersection(_TEXT_COLUMNS)
    return table.assign(**{name: table[name].fillna("").str.replace(_FORMULA_GUARD, "", regex=True) for name in texts})


def read_run(folder: Path) -> Identity:
    """run.json, and under `throttling` what the clock log warns of. A run that ended early has no such log."""
    has_clocks = (folder / "clocks.csv").exists()
    throttling = heavy_throttling(read_table(folder, "clocks")) if has_clocks else ""
    return read_json(folder / "run.json") | {"throttling": throttling}
