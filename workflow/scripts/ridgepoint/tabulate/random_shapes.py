"""random_shapes.csv, and what it comes to for each kernel."""

import statistics
from pathlib import Path

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.core.files import read_json
from ridgepoint.core.tables import write_csv
from ridgepoint.tabulate import bench
from ridgepoint.tabulate.measurements import in_order, read_measurements, timed


def write_random_shapes(folder: Path) -> list[str]:
    """Write the table, and return a line of summary for each kernel."""
    kernels = read_json(folder / "run.json")["settings"]["kernels"]
    measured = in_order(read_measurements(folder, ["random_shapes"]), kernels)
    table = bench.medians(timed(measured), read_json(folder / "ceilings.json"), built={})
    write_csv(folder / "random_shapes.csv", table)
    tried = measured[measured["kernel"] != BASELINE].groupby("kernel", sort=False)["shape"].nunique()
    return [_summary(kernel, table[table["kernel"] == kernel], count) for kernel, count in tried.items()]


def _summary(kernel: str, rows: pd.DataFrame, tried: int) -> str:
    ratios = rows.set_index("shape")["vs_cublas"].dropna()
    line = f"{kernel}: timed at {len(ratios)} of {tried} shapes"
    if len(ratios) < tried:
        line += " (random_shapes.txt says why not at the others)"
    if ratios.empty:
        return line
    return (
        f"{line}; geometric mean {statistics.geometric_mean(ratios):.2f}× cuBLAS; "
        f"worst {ratios.min():.2f}× at {ratios.idxmin()}; {(ratios < 1).sum()} under 1.00×"
    )
