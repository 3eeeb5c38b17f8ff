"""Markers that never hide each other: those too close to tell apart become one, in all their colours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path

# In points.
SIZES = {"o": 7.0, "D": 6.0, "s": 4.5, "^": 5.0, "_": 13.0}
TOUCHING = 8.0
CORNERS = {"D": 4, "o": 48}


class Marker(NamedTuple):
    x: float
    y: float
    shape: str
    colour: str
    hollow: bool = False


def marker_style(shape: str, edge: str, face: str, size: float = 0) -> dict[str, Any]:
    sized = {"marker": shape, "markersize": size or SIZES[shape], "linestyle": "None"}
    return sized | {"markeredgecolor": edge, "markerfacecolor": face}


def draw_markers(axes: Axes, markers: Sequence[Marker]) -> None:
    """The axes must have their final size."""
    for cluster in clusters(axes, markers):
        first, colours = cluster[0], list(dict.fromkeys(marker.colour for marker in cluster))
        centre = np.mean([(marker.x, marker.y) for marker in cluster], axis=0)
        if len(colours) == 1 or first.hollow:
            style = marker_style(first.shape, first.colour, "white" if first.hollow else first.colour)
            axes.plot(*centre, zorder=4 if first.hollow else 5, **style)
            continue
        for index, colour in enumerate(colours):
            piece = _piece(CORNERS[first.shape], index / len(colours), (index + 1) / len(colours))
            axes.plot(*centre, marker=piece, markersize=9.5, markeredgewidth=0, color=colour, zorder=5)


def clusters(axes: Axes, markers: Sequence[Marker]) -> list[list[Marker]]:
    """Markers of one kind that would touch the first of them."""
    reach = TOUCHING * axes.figure.dpi / 72
    pixels = axes.transData.transform(np.reshape([(marker.x, marker.y) for marker in markers], (-1, 2)))
    found: dict[int, list[Marker]] = {}
    kinds = [(marker.shape, marker.hollow) for marker in markers]
    for index, marker in enumerate(markers):
        alike = (first for first in found if kinds[first] == kinds[index])
        scale = SIZES[marker.shape] / SIZES["o"] if marker.shape in "s^" else 1
        near = (first for first in alike if np.hypot(*(pixels[first] - pixels[index])) < scale * reach)
        found.setdefault(next(near, index), []).append(marker)
    return list(found.values())


def _piece(corners: int, start: float, end: float) -> Path:
    """A slice of a regular polygon, between two shares of a turn from its top."""
    turns, step = np.linspace(start, end, 49), 1 / corners
    radius = np.cos(np.pi * step) / np.cos(2 * np.pi * (turns % step - step / 2))
    rim = radius[:, None] * np.column_stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
    # matplotlib scales a marker by its farthest vertex, so each slice starts with the same unseen one.
    vertices = np.vstack([[1, 1], [0, 0], rim, [0, 0]])
    return Path(vertices, [Path.MOVETO, Path.MOVETO, *[Path.LINETO] * len(rim), Path.CLOSEPOLY])
