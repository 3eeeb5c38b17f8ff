"""The latency roofline of a run's GPU copies."""

import logging
import math
from pathlib import Path

import pandas as pd

from ridgepoint.errors import RidgepointError
from ridgepoint.latency.fit import NoFit, fit

log = logging.getLogger(__name__)

MEASURED_COLUMNS = {"direction": str, "bytes": float, "time_us": float}
FIT_COLUMNS = [
    "direction",
    "latency_us",
    "latency_us_low",
    "latency_us_high",
    "peak_gbps",
    "peak_gbps_low",
    "peak_gbps_high",
    "half_peak_bytes",
    "residual_pct",
]


def read_copies(path: Path) -> pd.DataFrame:
    try:
        copies = pd.read_csv(path, usecols=list(MEASURED_COLUMNS), dtype=MEASURED_COLUMNS, keep_default_na=False)
    except ValueError as error:
        raise RidgepointError(f"{path} is not a table of direction,bytes,time_us: {error}") from error
    numbers = copies[["bytes", "time_us"]]
    unusable = copies.index[~((numbers > 0) & (numbers < math.inf)).all(axis="columns")]
    if len(unusable):
        raise RidgepointError(f"{path}, row {unusable[0] + 1}: bytes and time_us must be positive; measure again")
    return copies


def fit_copies(copies: pd.DataFrame) -> pd.DataFrame:
    """A row for each direction that can be fitted."""
    rows = []
    for direction, measured in copies.groupby("direction"):
        try:
            fitted = fit(measured["bytes"], measured["time_us"])
        except NoFit as error:
            log.warning("warning: %s copies are left without a fit: %s", direction, error)
            continue
        figures = {
            **fitted.latency_us.columns("latency_us"),
            **fitted.peak_gbps.columns("peak_gbps"),
            "half_peak_bytes": fitted.half_peak_bytes.value,
            "residual_pct": round(fitted.residual_pct, 2),
        }
        # The solver's last digits differ between machines, and the table must not.
        rows.append({"direction": direction} | {name: float(f"{value:.4g}") for name, value in figures.items()})
    return pd.DataFrame(rows, columns=FIT_COLUMNS)
