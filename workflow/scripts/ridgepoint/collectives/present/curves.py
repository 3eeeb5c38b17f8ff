"""Time and bus bandwidth against message size: a figure for each rank count, with the rules shaded."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ridgepoint.collectives.decide.winners import with_choice
from ridgepoint.collectives.rules.qz import Rule
from ridgepoint.collectives.vocabulary import AUTO, bus_factor, format_size
from ridgepoint.draw.style import INK, figure, plain_log_ticks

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
MARGIN = 1.12


def plot_name(nodes: int, ranks: int) -> str:
    return f"np{ranks}-nodes{nodes}.png"


def draw_plots(
    timings: pd.DataFrame, rules: list[Rule], applied: list[Rule], caption: str, shared_gpu: bool, folder: Path
) -> None:
    """`rules` are shaded, and hatched if they are not among those `applied`."""
    times = with_choice(timings)
    others = sorted({*times.choice, *(rule.choice for rule in rules)} - {*COLOURS})
    colours = COLOURS | {choice: SPARE_COLOURS[index % len(SPARE_COLOURS)] for index, choice in enumerate(others)}
    for (nodes, ranks), layout in times.groupby(["nodes", "ranks"]):
        collectives = sorted(set(layout.collective))
        with figure(folder / plot_name(nodes, ranks), caption, (max(3.8 * len(collectives), 8), 7)) as drawing:
            grid = drawing.subplots(2, len(collectives), sharex="col", squeeze=False)
            for collective, (upper, lower) in zip(collectives, grid.T, strict=True):
                _curves(upper, lower, layout[layout.collective == collective], bus_factor(collective, ranks), colours)
                own = [rule for rule in rules if rule.applies_to(collective, nodes, ranks)]
                _shade(upper, lower, own, applied, colours)
                upper.set_title(collective)
            grid[0, 0].set_ylabel("time (µs), median and range")
            grid[1, 0].set_ylabel("bus bandwidth (GB/s)")
            place = "one GPU" if shared_gpu else f"{nodes} node{'s' * (nodes > 1)}"
            drawing.suptitle(f"{ranks} ranks on {place}")


def _curves(upper: Axes, lower: Axes, times: pd.DataFrame, factor: float, colours: dict[str, str]) -> None:
    for choice, repeats in times.groupby("choice"):
        time = repeats.groupby("bytes").time_us.agg(["min", "median", "max"])
        style: dict = {"color": colours[choice], "marker": ".", "linewidth": 2.5 if choice == AUTO else 1.2}
        upper.plot(time.index, time["median"], label=choice, **style)
        upper.vlines(time.index, time["min"], time["max"], color=colours[choice], linewidth=1)
        lower.plot(time.index, time.index / time["median"] / 1e3 * factor, **style)
    upper.set_xscale("log", base=2)
    upper.set_yscale("log")
    upper.yaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if times.time_us.max() < 300 * times.time_us.min() else (1,))
    )
    plain_log_ticks(upper.yaxis)
    upper.set_ylim(times.time_us.min() / 1.6, times.time_us.max() * 1.6)
    lower.set_ylim(bottom=0)
    lower.set_xlabel("message size (bytes)")
    lower.xaxis.set_major_locator(LogLocator(base=2, numticks=7))
    lower.xaxis.set_major_formatter(FuncFormatter(lambda size, _: format_size(int(size))))
    lower.xaxis.set_minor_formatter(NullFormatter())


def _shade(upper: Axes, lower: Axes, rules: list[Rule], applied: list[Rule], colours: dict[str, str]) -> None:
    limits, keys = upper.get_xlim(), {}
    for rule in rules:
        colour = colours[rule.choice]
        style: dict = {"color": colour, "alpha": 0.18}
        if rule not in applied:
            style = {"edgecolor": colour, "facecolor": "none", "hatch": "//", "alpha": 0.35}
        for axes in (upper, lower):
            axes.axvspan(max(rule.min_bytes, 1) / MARGIN, rule.max_bytes * MARGIN, linewidth=0, **style)
        label = f"{'rule' if rule in applied else 'dropped rule'}: {rule.choice}"
        keys[label] = Patch(label=label, **style)
    upper.set_xlim(limits)
    upper.legend(handles=[*upper.get_lines(), *keys.values()], fontsize=8, loc="upper left")
