"""The look that all figures share, and how they are saved."""

import textwrap
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.text import Annotation
from matplotlib.ticker import NullFormatter, NullLocator
from matplotlib.transforms import Bbox

from ridgepoint.build.catalog import PORTABLE_SUFFIX
from ridgepoint.core.files import atomic
from ridgepoint.draw import DPI
from ridgepoint.errors import RidgepointError

INK = "#1f2933"
MUTED = "#66727f"
GRID = "#e6e9ed"
ALERT = "#c81e1e"

# The ladder runs from cool to warm as it gets faster; the baseline is neutral.
LADDER_COLOURS = {
    "k0": "#1f2933",
    "k1": "#8e7cc3",
    "k2": "#5560c4",
    "k3": "#2b7bba",
    "k3c": "#45a9d6",
    "k4": "#159a93",
    "k5": "#3d9a4a",
    "k6": "#8fa31e",
    "k7": "#e08a00",
    "k8": "#a8622d",
    "k9": "#d6336c",
    "auto": "#8a2b8f",
}
OTHER_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#5d3a9b", "#007f8c", "#994455")

CAPTION_POINTS = 9
# By suffix, the metadata that would make two drawings of the same data differ.
FORMATS = {".png": ("Software",), ".svg": ("Creator", "Date"), ".pdf": ("Creator", "Producer", "CreationDate")}
SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # a `$` in a kernel's name is text
    "figure.dpi": DPI,
    "svg.hashsalt": "ridgepoint",
    "pdf.fonttype": 42,
    "font.size": 10,
    "text.color": INK,
    "axes.titlesize": 13,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 10,
    "axes.titley": 1,  # or each layout and drawing measures every tick to place the title
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=OTHER_COLOURS),
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def kernel_colour(name: str) -> str:
    """The same colour in every figure and run. A portable path has its kernel's colour."""
    name = name.removesuffix(PORTABLE_SUFFIX)
    return LADDER_COLOURS.get(name) or OTHER_COLOURS[zlib.crc32(name.encode()) % len(OTHER_COLOURS)]


@contextmanager
def figure(path: Path, caption: str, size: tuple[float, float] = (10, 6)) -> Iterator[Figure]:
    """Yield a figure of `size` inches to draw on, and save it in the format of `path`'s suffix if the block succeeds.

    The caption, of one or more lines, says what the figure shows and stands below it. The user's matplotlibrc is
    ignored, so that the same data gives the same bytes.
    """
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # such a letter is drawn as a box
        drawing = Figure(figsize=size)
        FigureCanvasAgg(drawing)
        _add_caption(drawing, caption)
        yield drawing
        if path.suffix.lower() == ".png":  # the other formats measure text in their own way
            freeze_layout(drawing)
        save(drawing, path, caption)


def freeze_layout(drawing: Figure) -> None:
    """Give the axes their final size: positions in pixels then stay true, and saving draws once instead of twice."""
    if drawing.axes and (engine := drawing.get_layout_engine()):
        # Minor ticks without labels take no room, but measuring them takes most of a log chart's layout.
        every = (axis for axes in drawing.axes for axis in (axes.xaxis, axes.yaxis))
        minor = {axis: axis.get_minor_locator() for axis in every if isinstance(axis.minor.formatter, NullFormatter)}
        for axis in minor:
            axis.set_minor_locator(NullLocator())
        engine.execute(drawing)
        for axis, locator in minor.items():
            axis.set_minor_locator(locator)
        drawing.set_layout_engine(None)


def save(drawing: Figure, path: Path, caption: str) -> None:
    """Inside the block of `figure`, it makes a copy in another format."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise RidgepointError(f"{path}: a figure's name must end in {', '.join(FORMATS)}")
    metadata = {**dict.fromkeys(FORMATS[suffix]), "Subject" if suffix == ".pdf" else "Description": caption}
    with atomic(path) as scratch:
        drawing.savefig(scratch, format=suffix[1:], metadata=metadata)


def say_only(path: Path, caption: str, message: str) -> None:
    """In place of a figure that has no data."""
    with figure(path, caption, (10, 2)) as drawing:
        drawing.text(0.5, 0.55, message, ha="center", va="center", size=12, color=MUTED)


def note(axes: Axes, text: str, point: tuple[float, float], offset: tuple[float, float], **style: Any) -> Annotation:
    """Small text, `offset` typographic points away from a point of the data."""
    return axes.annotate(text, point, offset, textcoords="offset points", size=style.pop("size", 9), **style)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.1, 1, 1,000. Every such axis needs this: matplotlib's own labels are mathtext."""
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1000 else f"{value:g}")
    axis.set_minor_formatter(NullFormatter())


def _add_caption(drawing: Figure, caption: str) -> None:
    width, height = drawing.get_size_inches() * 72
    letters = int(width / (0.56 * CAPTION_POINTS))
    lines = [part for line in caption.splitlines() for part in textwrap.wrap(line, letters)]
    text = "\n".join(lines)
    drawing.text(8 / width, 6 / height, text, size=CAPTION_POINTS, color=MUTED, va="bottom", linespacing=1.3)
    strip = (8 + 1.35 * CAPTION_POINTS * len(lines)) / height
    drawing.set_layout_engine(_RoundedLayout(rect=(0, strip, 1, 1 - strip), w_pad=0.1, h_pad=0.08))


class _RoundedLayout(ConstrainedLayoutEngine):
    """The solver's last bits follow addresses in memory, and are enough to change pixels and an SVG's ids."""

    def execute(self, fig: Figure) -> None:
        super().execute(fig)
        for axes in fig.axes:
            axes.set_position(Bbox(axes.get_position(original=True).get_points().round(9)))
            axes.set_in_layout(True)  # which setting a position turns off
