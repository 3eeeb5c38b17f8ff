"""The latency roofline of a run's GPU copies: the fits, and their figure."""

import logging
import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from ridgepoint.draw.labels import Label, place_labels
from ridgepoint.draw.style import MUTED, figure, plain_log_ticks
from ridgepoint.errors import RidgepointError
from ridgepoint.latency.fit import ENDINGS, NoFit, fit
from ridgepoint.latency.model import LatencyModel, format_bytes, gbps

log = logging.getLogger(__name__)

MEASURED_COLUMNS = {"direction": str, "bytes": float, "time_us": float}
ESTIMATES = [name + ending for name in ("latency_us", "peak_gbps") for ending in ENDINGS]
FIT_COLUMNS = ["direction", *ESTIMATES, "half_peak_bytes", "residual_pct"]
DIRECTIONS = {"d2d": "Device to device", "h2d": "Host to device"}
METHOD = "Points are measured. Curves are fitted: time = latency + bytes / peak. Each byte copied counts once."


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
        figures = fitted.latency_us.columns("latency_us") | fitted.peak_gbps.columns("peak_gbps")
        figures |= {"half_peak_bytes": fitted.half_peak_bytes.value, "residual_pct": round(fitted.residual_pct, 2)}
        # The solver's last digits differ between machines, and the table must not.
        rows.append({"direction": direction} | {name: float(f"{value:.4g}") for name, value in figures.items()})
    return pd.DataFrame(rows, columns=FIT_COLUMNS)


def draw_copies(path: Path, copies: pd.DataFrame, fits: pd.DataFrame, caption: str) -> None:
    with figure(path, caption if copies.empty else f"{METHOD}\n{caption}") as drawing:
        axes = drawing.subplots()
        axes.set_title("Latency roofline of GPU copies")
        if copies.empty:
            axes.set_axis_off()
            axes.text(0.5, 0.5, "Copies were not measured in this run.", ha="center", size=14, color=MUTED)
            return
        labels = []
        for index, (direction, measured) in enumerate(copies.groupby("direction")):
            name, colour, sizes = DIRECTIONS.get(direction, direction), f"C{index}", measured["bytes"]
            for row in fits[fits["direction"] == direction].itertuples():
                labels += _draw_model(axes, LatencyModel(row.latency_us, row.peak_gbps), sizes, colour)
                name += f": {row.latency_us:g} µs, {row.peak_gbps:,g} GB/s, residual {row.residual_pct:.1f}%"
            axes.plot(sizes, gbps(sizes, measured["time_us"]), "o", color=colour, markersize=5, label=name)
        axes.set(xscale="log", yscale="log", xlabel="Size of the copy", ylabel="Bandwidth (GB/s)")
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
        axes.xaxis.set_major_locator(LogLocator(base=4, numticks=16))
        axes.xaxis.set_major_formatter(lambda size, _: format_bytes(size))
        axes.tick_params(axis="x", which="minor", bottom=False)
        axes.legend(loc="lower right")
        place_labels(axes, labels)


def _draw_model(axes: Axes, model: LatencyModel, sizes: pd.Series, colour: str) -> list[Label]:
    along = np.geomspace(sizes.min(), sizes.max(), 200)
    axes.plot(along, model.gbps(along), color=colour)
    axes.axhline(model.peak_gbps, color=colour, linestyle="--", linewidth=1)
    if not sizes.min() <= model.half_peak_bytes <= sizes.max():
        return []
    half_peak = (model.half_peak_bytes, model.peak_gbps / 2)
    axes.plot(*half_peak, "D", color=colour, markerfacecolor="white")
    return [Label(*half_peak, f"half of peak at {format_bytes(model.half_peak_bytes)}", colour)]
