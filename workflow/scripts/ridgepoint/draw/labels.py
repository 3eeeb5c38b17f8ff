"""Labels beside their points, clear of each other and of what is already drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from numpy.typing import NDArray

from ridgepoint.draw.style import INK, freeze_layout, note

# Rows of (x0, y0, x1, y1), in pixels.
Boxes = NDArray[np.float64]

# Distances are in points.
MARKER_RADIUS = 5.5
PADDING = 1.5
GAPS = (6, 12, 20, 30, 42, 56, 72, 90, 115, 145, 180, 230, 300)
LEADER_FROM_GAP = 12
# In order of preference: right, left, above, below, then the directions between them.
ANGLES = np.radians([0, 180, 90, 270, 45, 315, 135, 225, 20, 340, 160, 200, 68, 292, 112, 248])
# What a fault of a position costs, as the gap that one would accept to avoid it.
COST_OF_OVERLAP = 1e6
COST_OF_COVERING_A_LINE = 60
COST_OF_A_CROSSING_LEADER = 150
HALO = withStroke(linewidth=2.5, foreground="white")
STYLE = {"ha": "center", "va": "center", "zorder": 10, "path_effects": [HALO], "annotation_clip": False}


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    colour: str = INK
    weight: str = "normal"


def place_labels(axes: Axes, labels: Sequence[Label]) -> list[Annotation]:
    """Put each label at the nearest free place inside the axes, with a leader line if that is far from its point.

    Call this last, once limits, titles and legends are set: it freezes the figure's layout. Earlier labels get the
    better places. Labels avoid the legend, the axes' texts and markers, and where they can its lines.
    """
    freeze_layout(axes.figure.figure)
    pixel = axes.figure.dpi / 72
    anchors = axes.transData.transform(np.reshape([(label.x, label.y) for label in labels], (-1, 2)))
    markers, lines = _markers_and_lines(axes)
    written = [artist.get_window_extent().extents for artist in (*axes.texts, axes.get_legend()) if artist]
    taken = np.vstack([_around(np.vstack([anchors, markers]), MARKER_RADIUS * pixel), *written])
    strokes = _around(lines, 0)

    placed = []
    for label, anchor in zip(labels, anchors, strict=True):
        text = note(axes, label.text, (label.x, label.y), (0, 0), color=label.colour, weight=label.weight, **STYLE)
        half = np.array(text.get_window_extent().size) / 2 + PADDING * pixel
        box, leader = _best_place(anchor, half, pixel, np.array(axes.bbox.extents), taken, strokes)
        text.xyann = tuple((box[:2] + half - anchor) / pixel)
        taken = np.vstack([taken, box])
        if len(leader):
            ends = axes.transData.inverted().transform([anchor, leader[-1]])
            axes.plot(*ends.T, color=label.colour, linewidth=0.6, zorder=2, scalex=False, scaley=False)
            strokes = np.vstack([strokes, _around(leader, 0)])
        placed.append(text)
    return placed


def _best_place(
    anchor: Boxes, half: Boxes, pixel: float, frame: Boxes, taken: Boxes, strokes: Boxes
) -> tuple[Boxes, Boxes]:
    """The label's box, and points along its leader if it needs one."""
    gaps = np.repeat(GAPS, len(ANGLES))
    directions = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (len(GAPS), 1))
    nearest = anchor + directions * gaps[:, None] * pixel
    boxes = _around(nearest + np.clip(directions * 2, -1, 1) * half, half)
    start = anchor + directions * MARKER_RADIUS * pixel
    leaders = np.linspace(start, nearest, 16, axis=1)

    others = taken[~_overlaps(_around(anchor[None], 0), taken)[0]]
    crossing = _overlaps(_around(leaders.reshape(-1, 2), 0), others).reshape(len(gaps), -1).any(axis=1)
    outside = (boxes[:, :2] < frame[:2]).any(axis=1) | (boxes[:, 2:] > frame[2:]).any(axis=1)
    cost = (
        gaps
        + COST_OF_OVERLAP * (_overlaps(boxes, taken).sum(axis=1) + outside)
        + COST_OF_COVERING_A_LINE * _overlaps(boxes, strokes).any(axis=1)
        + COST_OF_A_CROSSING_LEADER * crossing
    )
    best = int(np.argmin(cost))
    return boxes[best], leaders[best] if gaps[best] >= LEADER_FROM_GAP else leaders[best, :0]


def _markers_and_lines(axes: Axes) -> tuple[Boxes, Boxes]:
    """Pixel positions of the markers, and of points a few pixels apart along the lines."""
    markers, along = [np.empty((0, 2))], [np.empty((0, 2))]
    for line in axes.lines:
        points = line.get_transform().transform(np.asarray(line.get_xydata()))
        points = points[np.isfinite(points).all(axis=1)]
        if line.get_marker() != "None":
            markers.append(points)
        if line.get_linestyle() != "None" and len(points) > 1:
            travelled = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
            steps = np.linspace(0, travelled[-1], min(2 + int(travelled[-1] / 6), 1000))
            along.append(np.column_stack([np.interp(steps, travelled, side) for side in points.T]))
    return np.vstack(markers), np.vstack(along)


def _around(centres: Boxes, half: Boxes | float) -> Boxes:
    return np.hstack([centres - half, centres + half])


def _overlaps(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    """Whether each of `boxes` (rows) overlaps each of `others` (columns)."""
    left, bottom, right, top = boxes.T[..., None]
    return (left < others[:, 2]) & (bottom < others[:, 3]) & (right > others[:, 0]) & (top > others[:, 1])
