"""inputs.csv: speed and error on real matrices, in every layout and in batches."""

from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.tabulate import rates, verification
from ridgepoint.tabulate.bench import CUBLAS_NAMES
from ridgepoint.tabulate.failures import failure_table
from ridgepoint.tabulate.measurements import in_order, measurements, read_records, timed

COLUMNS = [
    *("family", "layout", "batch", "m", "n", "k", "kernel", "ms", "vs_cublas", "error", "cublas_error"),
    *("gflops", "worst", "path", "flags"),
]


def inputs_tables(records: Path, ceilings: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """The times, and as in failures.csv the cases that have none."""
    measured = in_order(measurements({"inputs": read_records(records)}), [BASELINE])
    medians = rates.medians(timed(measured), ceilings).rename(columns=CUBLAS_NAMES | {"inputs": "family"})
    return {"inputs": medians[COLUMNS], "inputs_failures": failure_table(measured, verification.cases([]), built={})}
