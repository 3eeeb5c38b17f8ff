"""The figure of a run's GPU copies and their fitted latency rooflines."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator

from ridgepoint.draw.labels import Label, place_labels
from ridgepoint.draw.style import MUTED, figure, plain_log_ticks
from ridgepoint.latency.model import LatencyModel, gbps
from ridgepoint.latency.sizes import format_bytes

DIRECTIONS = {"d2d": "Device to device", "h2d": "Host to device"}
METHOD = "Points are measured. Curves are fitted: time = latency + bytes / peak. Each byte copied counts once."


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
            for fit in fits[fits["direction"] == direction].itertuples():
                labels += _draw_model(axes, LatencyModel(fit.latency_us, fit.peak_gbps), sizes, colour)
                name += f": {fit.latency_us:g} µs, {fit.peak_gbps:,g} GB/s, residual {fit.residual_pct:.1f}%"
            axes.plot(sizes, gbps(sizes, measured["time_us"]), "o", color=colour, markersize=5, label=name)
        axes.set(xscale="log", yscale="log", xlabel="Size of the copy", ylabel="Bandwidth (GB/s)")
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
        axes.xaxis.set_major_locator(LogLocator(base=4, numticks=16))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: format_bytes(size)))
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
