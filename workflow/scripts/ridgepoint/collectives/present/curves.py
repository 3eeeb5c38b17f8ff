"""A figure for each rank count, with the rules shaded."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from ridgepoint.collectives.decide.gains import gains
from ridgepoint.collectives.decide.like_with_like import system_lines
from ridgepoint.collectives.present import panels
from ridgepoint.collectives.rules import Rule
from ridgepoint.collectives.vocabulary import AUTO, Group, bus_factor, format_size
from ridgepoint.draw.style import INK, figure

COLOURS = {
    AUTO: INK,
    "tree-ll": "#D55E00",
    "tree-simple": "#E69F00",
    "ring-ll": "#009E73",
    "ring-simple": "#0072B2",
    "tree-ll128": "#CC79A7",
    "ring-ll128": "#56B4E9",
}
SPARE_COLOURS = ["#882255", "#999933", "#332288", "#888888", "#44AA99"]
# A rule for one size would have no width.
MARGIN = 1.04
LABELS = ["time (µs), median and range", "bus bandwidth (GB/s)", "gain over auto, 95% interval"]


@dataclass
class Plotted:
    times: pd.DataFrame  # as `alike` gives them
    fits: pd.DataFrame
    rules: list[Rule]  # shaded, and hatched unless applied
    applied: list[Rule]
    min_gain: float
    caption: str
    shared_gpu: bool = False


def plot_name(nodes: int, ranks: int, suffix: str = ".png") -> str:
    return f"np{ranks}-nodes{nodes}{suffix}"


def draw_plots(what: Plotted, folder: Path, suffix: str = ".png") -> list[Path]:
    others = sorted({*what.times.choice, *(rule.choice for rule in what.rules)} - {*COLOURS})
    colours = COLOURS | {choice: SPARE_COLOURS[index % len(SPARE_COLOURS)] for index, choice in enumerate(others)}
    drawn = []
    for (nodes, ranks), layout in what.times.groupby(["nodes", "ranks"]):
        collectives = sorted(set(layout.collective))
        drawn.append(path := folder / plot_name(nodes, ranks, suffix))
        caption = "\n".join([what.caption, *system_lines(layout)])
        with figure(path, caption, (max(3.8 * len(collectives), 8), 9.5)) as drawing:
            grid = drawing.subplots(3, len(collectives), sharex="col", squeeze=False)
            for (collective, times), column in zip(layout.groupby("collective"), grid.T, strict=True):
                _column(list(column), what, Group(collective, nodes, ranks), times, colours)
            for axes, label in zip(grid[:, 0], LABELS, strict=True):
                axes.set_ylabel(label)
            place = "one GPU" if what.shared_gpu else f"{nodes} node{'s' * (nodes > 1)}"
            drawing.suptitle(f"{ranks} ranks on {place}")
    return drawn


def _column(column: list[Axes], what: Plotted, group: Group, times: pd.DataFrame, colours: dict[str, str]) -> None:
    time_axes, rate_axes, gain_axes = column
    factor = bus_factor(group.collective, group.ranks)
    panels.curves(time_axes, rate_axes, times, factor, colours)
    for fit in what.fits.merge(pd.DataFrame([group])).itertuples():
        panels.limit(time_axes, rate_axes, fit, times.bytes, factor)
    panels.gain(gain_axes, gains(times), what.min_gain, colours)
    _shade(column, [rule for rule in what.rules if rule.applies_to(*group)], what.applied, colours)
    time_axes.set_title(group.collective)
    gain_axes.set_xlabel("message size (bytes)")
    gain_axes.xaxis.set_major_locator(LogLocator(base=2, numticks=7))
    gain_axes.xaxis.set_major_formatter(lambda size, _: format_size(int(size)))
    gain_axes.xaxis.set_minor_formatter(NullFormatter())


def _shade(column: list[Axes], rules: list[Rule], applied: list[Rule], colours: dict[str, str]) -> None:
    upper = column[0]
    limits, keys = upper.get_xlim(), {}
    for rule in rules:
        colour = colours[rule.choice]
        style: dict = {"color": colour, "alpha": 0.18}
        if rule not in applied:
            style = {"edgecolor": colour, "facecolor": "none", "hatch": "//", "alpha": 0.35}
        for axes in column:
            axes.axvspan(max(rule.min_bytes, 1) / MARGIN, rule.max_bytes * MARGIN, linewidth=0, **style)
        label = f"{'rule' if rule in applied else 'dropped rule'}: {rule.choice}"
        keys[label] = Patch(label=label, **style)
    upper.set_xlim(limits)
    upper.legend(handles=[*upper.get_lines(), *keys.values()], fontsize=8, loc="upper left")
