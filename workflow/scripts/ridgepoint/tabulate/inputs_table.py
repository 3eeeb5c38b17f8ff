"""inputs.csv: speed and error on real matrices, in every layout and in batches."""

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.tabulate import rates, verification
from ridgepoint.tabulate.bench import CUBLAS_NAMES
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.failures import failure_table
from ridgepoint.tabulate.measurements import timed

COLUMNS = [
    *("family", "layout", "batch", "m", "n", "k", "kernel", "ms", "vs_cublas", "error", "cublas_error"),
    *("gflops", "worst", "path", "flags"),
]


def tables(evidence: Evidence) -> dict[str, pd.DataFrame]:
    """The times, and as in failures.csv the cases that have none."""
    measured = evidence.measurements([BASELINE], "inputs")
    medians = rates.medians(timed(measured), evidence.ceilings).rename(columns=CUBLAS_NAMES | {"inputs": "family"})
    return {"inputs": medians[COLUMNS], "inputs_failures": failure_table(measured, verification.cases([]), built={})}
