"""inputs.csv: speed and error on real matrices, in every layout and in batches."""

from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.tabulate import rates
from ridgepoint.tabulate.bench import CUBLAS_NAMES
from ridgepoint.tabulate.measurements import in_order, measurements, read_records, timed

COLUMNS = [
    *("family", "layout", "batch", "m", "n", "k", "kernel", "ms", "vs_cublas", "error", "cublas_error"),
    *("gflops", "worst", "path", "flags"),
]


def inputs_table(records: Path, ceilings: dict[str, Any]) -> pd.DataFrame:
    measured = in_order(measurements({"inputs": read_records(records)}), [BASELINE])
    return rates.medians(timed(measured), ceilings).rename(columns=CUBLAS_NAMES | {"inputs": "family"})[COLUMNS]
