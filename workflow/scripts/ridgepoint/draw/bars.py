"""A bar and a row of figures per kernel, marked the same way in the ladder and in the shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ridgepoint.build.catalog import BASELINE, PORTABLE_SUFFIX
from ridgepoint.draw.style import ALERT, GRID, INK, MUTED, kernel_colour
from ridgepoint.tabulate.views import on_tensor_cores

BAR_HEIGHT = 0.7
TENSOR_MARKING: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}
PORTABLE_MARKING: dict[str, Any] = {"alpha": 0.45}


def kernel_rows(axes: Axes, labels: list[str], named: bool) -> None:
    """A shaded band for every other kernel, which leads the eye from a bar to its figures."""
    names = [f"{label} (cuBLAS)" if label == BASELINE else label for label in labels if named]
    axes.set_yticks(range(len(names)), names, color=INK)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False)
    band = partial(Rectangle, transform=axes.get_yaxis_transform(), facecolor=(GRID, 0.55), zorder=0, in_layout=False)
    for position in range(0, len(labels), 2):
        axes.add_artist(band((0, position - 0.5), 1, 1))


def draw_bars(axes: Axes, rows: pd.DataFrame, lengths: pd.Series, labels: list[str]) -> None:
    for row, length in zip(rows.to_dict("records"), lengths, strict=True):
        marking = TENSOR_MARKING if on_tensor_cores(row["unit"]) else {}
        marking = marking | (PORTABLE_MARKING if row["kernel"].endswith(PORTABLE_SUFFIX) else {})
        colour = kernel_colour(row["sweep"] or row["kernel"])
        corner = (0, labels.index(row["label"]) - BAR_HEIGHT / 2)
        axes.add_artist(Rectangle(corner, length, BAR_HEIGHT, facecolor=colour, in_layout=False, **marking))


def write_column(
    axes: Axes, right: float, rows: pd.DataFrame, column: str, spell: Callable[[float], str], labels: list[str]
) -> None:
    """Write a column of `rows`, ending at a fraction of the axes' width. What beats cuBLAS is bold."""
    found = {row["label"]: row for row in rows.to_dict("records")}
    write = partial(axes.text, transform=axes.get_yaxis_transform(), ha="right", va="center_baseline", size=8.5)
    for position, label in enumerate(labels):
        if row := found.get(label):
            weight = "bold" if column == "vs_cublas" and row[column] > 1 else "normal"
            colour = ALERT if row["above_roof"] else INK
            write(right, position, spell(row[column]), color=colour, weight=weight, in_layout=False)
        else:
            write(right, position, "–", color=MUTED, in_layout=False)


def marking_keys(rows: pd.DataFrame) -> list[Patch]:
    """Legend entries for the markings that `rows` use."""
    plain: dict[str, Any] = {"facecolor": MUTED}
    keys = {
        "on tensor cores": (any(map(on_tensor_cores, rows["unit"])), TENSOR_MARKING),
        "the Ampere and Ada path, forced": (
            any(name.endswith(PORTABLE_SUFFIX) for name in rows["kernel"]),
            PORTABLE_MARKING,
        ),
        "red figures: above the roof": (rows["above_roof"].any(), {"facecolor": ALERT}),
    }
    return [Patch(label=label, **plain | style) for label, (used, style) in keys.items() if used]


def say_only(drawing: Figure, message: str) -> None:
    drawing.text(0.5, 0.55, message, ha="center", va="center", size=12, color=MUTED)
