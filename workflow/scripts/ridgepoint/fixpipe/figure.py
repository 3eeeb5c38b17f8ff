"""One file's roofline, in each format asked for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ridgepoint.draw.labels import Label, place_labels
from ridgepoint.draw.style import ALERT, GRID, INK, MUTED, OTHER_COLOURS, figure, save
from ridgepoint.fixpipe.report import parameters, shapes
from ridgepoint.fixpipe.study import Study
from ridgepoint.latency.model import KIB, LatencyModel

DPI = 300
# Beyond this many tests, labels would hide the points: a few spread over the sizes stand for all.
MOST_LABELLED, LABELLED_IN_A_CROWD = 40, 12
MOST_LEGEND_ROWS = 24
DOTS_ALONG_AN_AXIS = 250
MARKERS = "os^DvP"


def draw_roofline(paths: Sequence[Path], study: Study) -> None:
    tests = study.tests
    labelled = _labelled(tests)
    caption = f"{study.source.origin}. The curve and the peak are modelled."
    if len(labelled) < len(tests):
        caption += f" All {len(tests):,} tests are drawn, and {len(labelled)} are labelled."
    legend_columns = 1 + (len(labelled) + 4) // MOST_LEGEND_ROWS
    with roofline_axes(paths, caption, size=(9 + 2 * legend_columns, 6.5)) as axes:
        axes.set_title(f"Fixpipe roofline, {study.scenario.title}")
        set_limits(axes, [study])
        axes.axhline(study.model.peak_gbps, color=MUTED, linestyle="--", label=f"Peak, {study.model.peak_gbps:g} GB/s")
        draw_model(axes, study.model, color=INK, label="Model")
        if study.fit:
            draw_model(axes, study.fit.fitted.model, color=OTHER_COLOURS[1], linestyle=":", label="Fit")
        crowd = tests.drop(labelled.index)
        draw_crowd(axes, crowd[~crowd["over_limit"]], "#c3d3e0", "Other tests")
        draw_crowd(axes, crowd[crowd["over_limit"]], "#e9a0a0", "Other tests, over 100%")
        labels = _draw_points(axes, labelled)
        _draw_parameters(axes, study)
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), ncols=legend_columns, title="Shapes are [M,K,N]")
        place_labels(axes, labels)


@contextmanager
def roofline_axes(paths: Sequence[Path], caption: str, size: tuple[float, float]) -> Iterator[Axes]:
    png, *vectors = paths
    with figure(png, caption, size) as drawing:
        matplotlib.rcParams["savefig.dpi"] = DPI  # `figure` restores it
        axes = drawing.subplots()
        axes.set(xlabel="Destination size (KiB)", ylabel="Bandwidth (GB/s)")
        yield axes
        for path in vectors:
            save(drawing, path, caption)


def set_limits(axes: Axes, studies: list[Study]) -> None:
    largest = max(study.tests["bytes"].max() for study in studies) / KIB
    fastest = max(max(study.tests["measured_gbps"].max(), study.model.peak_gbps) for study in studies)
    axes.set(xlim=(0, 1.08 * largest), ylim=(0, 1.1 * fastest))


def draw_model(axes: Axes, model: LatencyModel, **style: Any) -> None:
    # Spaced by ratio, because the curve bends within its first few KiB.
    left, right = axes.get_xlim()
    kib = np.geomspace(left or right * 1e-7, right, 400)
    axes.plot(kib, model.gbps(kib * KIB), linewidth=1.5, **style)


def draw_crowd(axes: Axes, tests: pd.DataFrame, colour: str, name: str) -> None:
    """Small dots. Those that would cover each other are drawn once, so that the cost is bounded by the area."""
    points = pd.DataFrame({"kib": tests["bytes"] / KIB, "gbps": tests["measured_gbps"]})
    places = pd.DataFrame(
        (axes.transScale + axes.transLimits).transform(points.to_numpy()) * DOTS_ALONG_AN_AXIS
    ).round()
    dots = points[~places.duplicated().to_numpy()]
    if len(dots):
        axes.scatter(dots["kib"], dots["gbps"], s=8, color=colour, linewidths=0, rasterized=True, zorder=1, label=name)


def _labelled(tests: pd.DataFrame) -> pd.DataFrame:
    if len(tests) <= MOST_LABELLED:
        return tests
    sizes, utilisation = tests["bytes"], tests["utilisation_pct"]
    spread = [(sizes - size).abs().idxmin() for size in np.linspace(sizes.min(), sizes.max(), LABELLED_IN_A_CROWD - 2)]
    return tests.loc[list(dict.fromkeys([*spread, utilisation.idxmin(), utilisation.idxmax()]))].sort_values("bytes")


def _draw_points(axes: Axes, tests: pd.DataFrame) -> list[Label]:
    labels = []
    for index, (test, shape) in enumerate(zip(tests.itertuples(), shapes(tests), strict=True)):
        lap, turn = divmod(index, len(OTHER_COLOURS))
        colour, point = OTHER_COLOURS[turn], (test.bytes / KIB, test.measured_gbps)
        flag = ", over 100%" if test.over_limit else ""
        edge = {"markeredgecolor": ALERT, "markeredgewidth": 2} if flag else {"markeredgecolor": "white"}
        axes.plot(*point, MARKERS[lap], color=colour, markersize=8, label=shape + flag, zorder=3, clip_on=False, **edge)
        rate = f"{test.measured_gbps:.1f}" if 1 <= test.measured_gbps < 1e7 else f"{test.measured_gbps:.3g}"
        labels.append(Label(*point, f"{rate} GB/s", ALERT if flag else colour))
    return labels


def _draw_parameters(axes: Axes, study: Study) -> None:
    entries = parameters(study.scenario)
    entries["utilisation"] = f"{study.averages()['avg_utilisation_pct']:.2f}% on average"
    if study.fit:
        entries["fitted head"] = f"{study.fit.head_cycles.value:.2f} cycles"
        entries["fitted peak"] = f"{study.fit.bytes_per_cycle.value:.2f} B/cycle"
    # Points gather along the top when all is well, and along the bottom when it is not.
    right = study.tests[study.tests["bytes"] / KIB > 0.55 * axes.get_xlim()[1]]
    heights = right["measured_gbps"] / axes.get_ylim()[1]
    bottom = min((0.03, 0.4), key=lambda low: heights.between(low - 0.05, low + 0.36).sum())
    axes.text(
        0.97,
        bottom,
        "\n".join(f"{name:<14}{value}" for name, value in entries.items()),
        transform=axes.transAxes,
        ha="right",
        va="bottom",
        multialignment="left",
        family="monospace",
        size=9,
        bbox={"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": GRID, "alpha": 0.9},
    )
