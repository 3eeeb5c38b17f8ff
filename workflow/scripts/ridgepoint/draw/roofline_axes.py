"""One roofline chart: its roofs, its points and their labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ridgepoint.draw.labels import Label, place_labels
from ridgepoint.draw.markers import Marker, draw_markers, marker_style
from ridgepoint.draw.roofline_roofs import LEVEL_NAMES, Position, Roofs, draw_roofs
from ridgepoint.draw.style import ALERT, INK, freeze_layout, plain_log_ticks

CACHE_MARKERS = {"l2": "s", "l1": "^"}
# More labels than this cannot be told apart.
MOST_LABELS = 28
# A factor on the intensity that keeps two markers clear of each other.
APART = 1.3
ABOVE_ROOF = marker_style("o", ALERT, "none", 13)


class Point(NamedTuple):
    label: str  # may be empty
    gflops: float
    intensity: float  # against DRAM
    colour: str
    cache_intensity: Mapping[str, float] = {}
    tensor: bool = False
    hollow: bool = False
    above_roof: bool = False
    baseline: bool = False  # a dash, which shows behind its rival's marker

    def caches(self) -> dict[str, float]:
        """A cache that moves hardly more bytes than DRAM cannot be the limit, so it is left out."""
        found = {level: value for level, value in self.cache_intensity.items() if APART * value < self.intensity}
        # Nor can L1, which is the faster, when it moves hardly more than L2.
        return found if APART * found.get("l1", 0) < found.get("l2", np.inf) else {"l2": found["l2"]}

    def span(self) -> tuple[float, float]:
        """The intensities between which a line joins the markers."""
        return min(self.caches().values(), default=self.intensity), self.intensity


def positions(points: Sequence[Point]) -> list[Position]:
    """Where the points' markers stand."""
    return [(intensity, point.gflops) for point in points for intensity in (point.intensity, *point.caches().values())]


def set_frame(axes: Axes, title: str, roofs: Roofs, markers: Sequence[Position], room: float = 8) -> None:
    """Logarithmic axes that hold every marker and ridge, and to their right a factor of `room` for labels."""
    ridges = [gflops / gbps for gflops in roofs.gflops.values() for gbps in roofs.gbps.values()]
    across = [*ridges, *(intensity for intensity, _ in markers)] or [1]
    up = [*roofs.gflops.values(), *(gflops for _, gflops in markers)] or [1]
    left, right, top = min(*across, max(across) / 30) / 2.5, max(across) * room, max(up) * 2
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(min(min(up) / 2.5, top / 100), top))
    axes.set(title=title, xlabel="Arithmetic intensity (FLOP per byte)", ylabel="TFLOP/s")
    plain_log_ticks(axes.xaxis)
    plain_log_ticks(axes.yaxis)
    axes.yaxis.set_major_formatter(lambda gflops, _: f"{gflops / 1000:g}")


def draw_chart(axes: Axes, roofs: Roofs, points: Sequence[Point]) -> None:
    """Call this once every chart of the figure has its frame, title and legend: it freezes the layout."""
    freeze_layout(axes.figure.figure)
    draw_roofs(axes, roofs, [(x, point.gflops) for point in points for x in np.geomspace(*point.span(), 30)])
    for point in points:
        if point.caches():
            axes.plot(point.span(), [point.gflops] * 2, color=point.colour, linewidth=0.7, alpha=0.4)
        if point.above_roof:
            axes.plot(point.intensity, point.gflops, zorder=6, **ABOVE_ROOF)
    draw_markers(axes, [marker for point in points for marker in _markers(point)])
    labelled = sorted((point for point in points if point.label), key=lambda point: not point.above_roof)
    place_labels(axes, [_label(point) for point in labelled[:MOST_LABELS]])


def add_legend(axes: Axes, points: Sequence[Point], filled: str = "per DRAM byte") -> None:
    """Explain the markers that `points` use. `filled` says what a filled one is."""
    cached = {level for point in points for level in point.caches()}
    caches = {level: marker_style(shape, INK, "white") for level, shape in CACHE_MARKERS.items()}
    entries = [
        (any(not point.hollow for point in points), filled, marker_style("o", INK, INK)),
        (any(point.hollow for point in points), "modelled intensity", marker_style("o", INK, "white")),
        *((level in cached, f"per {LEVEL_NAMES[level]} byte", style) for level, style in caches.items()),
        (any(point.baseline for point in points), "cuBLAS", marker_style("_", INK, INK)),
        (any(point.tensor for point in points), "on tensor cores", marker_style("D", INK, INK)),
        (any(point.above_roof for point in points), "above its roof", ABOVE_ROOF),
    ]
    if shown := [Line2D([], [], label=text, **style) for used, text, style in entries if used]:
        across = 4 if len(shown) < 5 else 3
        axes.legend(handles=shown, loc="lower right", ncols=across, handletextpad=0.1, columnspacing=0.6)


def _label(point: Point) -> Label:
    text, colour = (f"{point.label}\nabove its roof", ALERT) if point.above_roof else (point.label, point.colour)
    return Label(point.intensity, point.gflops, text, colour, weight="bold")


def _markers(point: Point) -> list[Marker]:
    shape = "_" if point.baseline else "D" if point.tensor else "o"
    caches = [Marker(x, point.gflops, CACHE_MARKERS[level], point.colour, True) for level, x in point.caches().items()]
    return [Marker(point.intensity, point.gflops, shape, point.colour, point.hollow), *caches]
