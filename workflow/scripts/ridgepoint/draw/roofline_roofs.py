"""The roofs of a roofline chart, each with its name and height."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ridgepoint.draw.style import MUTED, note

LEVEL_NAMES = {"dram": "DRAM", "l2": "L2", "l1": "L1"}
ROOF_COLOUR = "#46525f"
UNDER_THE_ROOF = "#f3f6f9"
# As a share of the chart's height.
LINE_OF_TEXT = 0.04
ABOVE, BELOW = ((-1, 1), "bottom"), ((2, -2), "top")  # a name's offset from its slope, and its alignment

Position = tuple[float, float]


class Roofs(NamedTuple):
    gflops: dict[str, float]  # by the roof's name
    gbps: dict[str, float]  # by memory level

    def without_caches(self) -> "Roofs":
        return Roofs(self.gflops, {"dram": self.gbps["dram"]})


def draw_roofs(axes: Axes, roofs: Roofs, markers: Sequence[Position]) -> None:
    """The axes must have their final size, which sets the slopes' angle. Names keep away from `markers`."""
    left, right = axes.get_xlim()
    widest = max(roofs.gbps.values(), default=math.inf)
    for gflops in roofs.gflops.values():
        axes.plot([max(left, gflops / widest), right], [gflops] * 2, color=ROOF_COLOUR, linewidth=1.5)
    _name_flat_roofs(axes, roofs)
    for level in roofs.gbps:
        _draw_slope(axes, roofs, level, markers)


def _name_flat_roofs(axes: Axes, roofs: Roofs) -> None:
    """Roofs of nearly the same height are named together, above the highest of them."""
    bottom, top = axes.get_ylim()
    groups: list[list[tuple[str, float]]] = []
    for roof in sorted(roofs.gflops.items(), key=lambda roof: -roof[1]):
        if not groups or groups[-1][-1][1] / roof[1] > (top / bottom) ** LINE_OF_TEXT:
            groups.append([])
        groups[-1].append(roof)
    for group in groups:
        text = "; ".join(f"{name}, {_scaled(gflops)}FLOP/s" for name, gflops in group)
        note(axes, text, (axes.get_xlim()[1], group[0][1]), (-2, 2), ha="right", va="bottom", color=ROOF_COLOUR)


def _draw_slope(axes: Axes, roofs: Roofs, level: str, markers: Sequence[Position]) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    gbps, is_dram = roofs.gbps[level], level == "dram"
    start, end = max(left, bottom / gbps), min(right, max(roofs.gflops.values(), default=top) / gbps)
    line = np.geomspace(start, end, 41)[:, None] * [1, gbps]
    colour, width, dashes = (ROOF_COLOUR, 1.5, "-") if is_dram else (MUTED, 1, "--")
    axes.plot(*line.T, color=colour, linewidth=width, linestyle=dashes)
    if is_dram:
        axes.fill_between([start, end, right], bottom, np.r_[start, end, end] * gbps, color=UNDER_THE_ROOF, zorder=0)

    pixels = axes.transData.transform(line)
    ridges = [(gflops / gbps, gflops) for gflops in roofs.gflops.values()]
    crowded = axes.transData.transform([line[0], line[-1], *ridges, *markers])
    clearest = np.linalg.norm(pixels[:, None] - crowded, axis=2).min(axis=1).argmax()
    across, up = pixels[-1] - pixels[0]
    name, (offset, side) = f"{LEVEL_NAMES[level]}, {_scaled(gbps)}B/s", BELOW if is_dram else ABOVE
    slant = {"rotation": math.degrees(math.atan2(up, across)), "rotation_mode": "anchor"}
    note(axes, name, tuple(line[clearest]), offset, ha="center", va=side, color=colour, **slant)


def _scaled(giga: float) -> str:
    """A figure and its prefix: `66 T` or `936 G`."""
    return f"{giga:.0f} G" if giga < 1000 else f"{float(f'{giga / 1000:.3g}'):g} T"
