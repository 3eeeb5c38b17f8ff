"""The three panels of one collective: time, bus bandwidth and gain, against message size."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullLocator

from ridgepoint.collectives.decide.gains import intervals
from ridgepoint.collectives.vocabulary import AUTO
from ridgepoint.draw.style import ALERT, INK, MUTED, plain_log_ticks
from ridgepoint.latency.model import LatencyModel, format_bytes

FITTED: dict = {"color": MUTED, "linestyle": "--", "linewidth": 1}
# Gains are linear up to here and logarithmic beyond, so that 5% shows beside 200%.
LINEAR_PCT = 10


def curves(time_axes: Axes, rate_axes: Axes, times: pd.DataFrame, factor: float, colours: dict[str, str]) -> None:
    for choice, repeats in times.groupby("choice"):
        time = repeats.groupby("bytes").time_us.agg(["min", "median", "max"])
        style: dict = {"color": colours[choice], "marker": ".", "linewidth": 2.5 if choice == AUTO else 1.2}
        time_axes.plot(time.index, time["median"], label=choice, **style)
        time_axes.vlines(time.index, time["min"], time["max"], color=colours[choice], linewidth=1)
        rate_axes.plot(time.index, time.index / time["median"] / 1e3 * factor, **style)
    time_axes.set_xscale("log", base=2)
    time_axes.set_yscale("log")
    narrow = times.time_us.max() < 300 * times.time_us.min()
    time_axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
    plain_log_ticks(time_axes.yaxis)
    time_axes.set_ylim(times.time_us.min() / 1.6, times.time_us.max() * 1.6)


def limit(time_axes: Axes, rate_axes: Axes, fit: Any, sizes: pd.Series, factor: float) -> None:
    """`fit` is a row of the table of limits."""
    if not math.isnan(fit.algbw_gbps):
        model, span = LatencyModel(fit.latency_us, fit.algbw_gbps), np.geomspace(sizes.min(), sizes.max(), 100)
        time_axes.plot(span, model.time_us(span), label=f"fit: {fit.latency_us:,.1f} µs latency", **FITTED)
        rate_axes.plot(span, model.gbps(span) * factor, label=f"fit: {fit.busbw_gbps:.4g} GB/s", **FITTED)
        if sizes.min() <= fit.half_bandwidth_bytes <= sizes.max():
            label = f"half of it at {format_bytes(fit.half_bandwidth_bytes)}"
            rate_axes.plot(fit.half_bandwidth_bytes, fit.busbw_gbps / 2, "o", color=INK, fillstyle="none", label=label)
    if math.isnan(fit.link_gbps):
        rate_axes.plot([], [], " ", label="link's rate unknown")
    else:
        share = "" if math.isnan(fit.pct_of_link) else f", {fit.pct_of_link:.0f}% reached"
        rate_axes.axhline(fit.link_gbps, color=ALERT, linewidth=1, label=f"link: {fit.link_gbps:.4g} GB/s{share}")
    # Room for the legend.
    rate_axes.set_ylim(0, rate_axes.get_ylim()[1] * 1.35)
    rate_axes.legend(fontsize=8, loc="upper left")


def gain(axes: Axes, compared: pd.DataFrame, min_gain: float, colours: dict[str, str]) -> None:
    percent = 100 * (intervals(compared) - 1)
    for choice, rows in compared.groupby("choice"):
        own = percent.loc[rows.index]
        axes.plot(rows.bytes, own.speedup, color=colours[choice], marker=".", linewidth=1.2)
        axes.vlines(rows.bytes, own.speedup_low, own.speedup_high, color=colours[choice], linewidth=1, alpha=0.5)
    axes.axhline(0, color=INK, linewidth=1.5)
    least = 100 * min_gain
    axes.axhline(least, color=MUTED, linestyle=":", linewidth=1.2, label=f"least for a rule: {least:g}%")
    axes.set_yscale("symlog", linthresh=LINEAR_PCT, linscale=1.2)
    axes.set_ylim(-55, 3 * max(LINEAR_PCT * 2, least, *percent.speedup))
    axes.yaxis.set_major_locator(FixedLocator([-50, -20, -10, -5, 0, 5, 10, 20, 50, 100, 300, 1000]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:+g}%" if value else "0"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.legend(fontsize=8, loc="upper left", title="nothing to compare" if compared.empty else None)
