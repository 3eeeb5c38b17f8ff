"""shapes.png: a panel per named shape, with each kernel's speed beside cuBLAS's and the card's limits."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ridgepoint.build.catalog import BASELINE
from ridgepoint.draw.bars import draw_bars, kernel_rows, marking_keys, say_only, write_column
from ridgepoint.draw.style import INK, MUTED, figure
from ridgepoint.store.caption import caption
from ridgepoint.tabulate import views

ACROSS = 4
MAX_PANELS = 32
# In inches.
PANEL_WIDTH = 3.0
ROW_HEIGHT = 0.19
# The share of a panel's width that bars and limits may take; two columns of figures follow.
BARS_SHARE = 0.54

LIMITS: dict[str, dict[str, Any]] = {
    "cublas_ms": {"label": "cuBLAS", "color": INK, "linestyle": ":", "linewidth": 0.9},
    "floor_ms": {"label": "time floor without tensor cores", "color": MUTED, "linestyle": "-", "linewidth": 1},
    "read_b_ms": {"label": "a plain read of B", "color": "#0072b2", "linestyle": "--", "linewidth": 1},
}


def draw_shapes(path: Path, medians: pd.DataFrame, shapes: pd.DataFrame, run: dict[str, Any]) -> None:
    rows = views.with_sweeps_folded(medians[medians["stage"] == "shapes"]).dropna(subset="vs_cublas")
    baseline = rows[rows["kernel"] == BASELINE].set_index("shape")["ms"]
    shapes = shapes.assign(cublas_ms=shapes["shape"].map(baseline)).dropna(subset="cublas_ms")
    if shapes.empty:
        with figure(path, caption(run), (10, 2)) as drawing:
            say_only(drawing, "This run timed no named shapes.")
        return

    note = "Speed as a multiple of cuBLAS's, and median time; cold L2. Intensity is 2MNK over the bytes of A, B and C."
    if len(shapes) > MAX_PANELS:
        note += f" These are the first {MAX_PANELS} of {len(shapes)} shapes; bench_median.csv has all."
    shown = shapes.head(MAX_PANELS).to_dict("records")
    labels = views.labels_in_order(rows, run["settings"]["kernels"])
    across, down = min(len(shown), ACROSS), math.ceil(len(shown) / ACROSS)
    width = max(PANEL_WIDTH * across + 0.5 + 0.07 * max(map(len, labels)), 9)
    with figure(path, f"{caption(run)}\n{note}", (width, 1 + down * (1 + ROW_HEIGHT * len(labels)))) as drawing:
        for index, shape in enumerate(shown):
            axes = drawing.add_subplot(down, across, index + 1)
            kernel_rows(axes, labels, named=index % across == 0)
            _draw_panel(axes, shape, rows[rows["shape"] == shape["shape"]], labels)
        keys = [*(Line2D([], [], **style) for style in LIMITS.values()), *marking_keys(rows)]
        drawing.legend(handles=keys, loc="outside upper left", ncols=len(keys))


def _draw_panel(axes: Axes, shape: dict[str, Any], rows: pd.DataFrame, labels: list[str]) -> None:
    draw_bars(axes, rows, rows["vs_cublas"], labels)
    write_column(axes, 0.76, rows, "vs_cublas", views.factor, labels)
    write_column(axes, 0.99, rows, "ms", views.duration, labels)

    right = fastest = rows["vs_cublas"].max()
    for column, style in LIMITS.items():
        # A limit far beyond every bar would only squeeze them.
        if (speed := shape["cublas_ms"] / shape[column]) < 2.2 * fastest:
            axes.axvline(speed, **style)
            right = max(right, speed)
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, right)
    axes.set_xticks([tick for tick in ticks if tick <= right])
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlim(0, right / BARS_SHARE)
    axes.tick_params(labelsize=8.5)

    axes.set_title(shape["shape"], size=11, pad=29)
    facts = (
        f"{shape['m']}×{shape['n']}×{shape['k']}, {shape['intensity']:,.1f} FLOP/byte\n"
        f"{views.wall_name(shape['wall'])} wall, floor {views.duration(shape['floor_ms'])}"
    )
    axes.annotate(facts, (0, 1), (0, 5), xycoords="axes fraction", textcoords="offset points", size=8, color=MUTED)
