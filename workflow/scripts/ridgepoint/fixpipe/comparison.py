"""Several files side by side: a row and a roofline for each."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from ridgepoint.core.tables import write_csv
from ridgepoint.draw.style import OTHER_COLOURS
from ridgepoint.fixpipe.figure import MARKERS, MOST_LABELLED, draw_crowd, draw_model, roofline_axes, set_limits
from ridgepoint.fixpipe.study import Study
from ridgepoint.latency.model import KIB, format_bytes

# The alpha digits of a #rrggbb colour.
TRANSLUCENT = "55"


def write_comparison(studies: dict[str, Study], table: Path, figures: Sequence[Path]) -> None:
    write_csv(table, pd.DataFrame(_row(name, study) for name, study in studies.items()))
    _draw(figures, studies)


def _row(name: str, study: Study) -> dict[str, object]:
    return {
        "name": name,
        "file": study.source.label,
        "made_up": study.source.made_up,
        "scenario": study.scenario.number,
        "head_cycles": study.scenario.head,
        "peak_gbps": study.scenario.peak_gbps,
        "tests": len(study.tests),
        "skipped": len(study.skipped),
        "warnings": len(study.warnings),
        **study.averages(),
        **{f"fit_{column}": value for column, value in (study.fit.columns() if study.fit else {}).items()},
    }


def _draw(paths: Sequence[Path], studies: dict[str, Study]) -> None:
    made_up = any(study.source.made_up for study in studies.values())
    points = "Points include a made-up example, not measured on any hardware" if made_up else "Points are measured"
    caption = f"{points}. Curves and dashed peaks are modelled."
    with roofline_axes(paths, caption, size=(12, max(6.5, 1.5 + 0.55 * len(studies)))) as axes:
        axes.set_title("Fixpipe rooflines by scenario")
        set_limits(axes, list(studies.values()))
        _logarithmic_sizes(axes, list(studies.values()))
        in_order = sorted(studies.items(), key=lambda item: item[1].scenario.number)
        for (name, study), colour, marker in zip(in_order, cycle(OTHER_COLOURS), cycle(MARKERS)):
            tests, entry = study.tests, _legend_entry(name, study)
            axes.axhline(study.model.peak_gbps, color=colour, linestyle="--", linewidth=0.8)
            draw_model(axes, study.model, color=colour)
            if len(tests) > MOST_LABELLED:
                draw_crowd(axes, tests, colour + TRANSLUCENT, entry)
            else:
                # Hollow and of different shapes, because scenarios can share a curve.
                kib, rates = tests["bytes"] / KIB, tests["measured_gbps"]
                axes.plot(kib, rates, marker, color=colour, fillstyle="none", markersize=7, clip_on=False, label=entry)
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), labelspacing=1)


def _logarithmic_sizes(axes: Axes, studies: list[Study]) -> None:
    """The latency shows at small sizes, which a linear axis would press into its corner."""
    kib = pd.concat(study.tests["bytes"] for study in studies) / KIB
    axes.set(xlim=(kib.min() / 2, kib.max() * 2), xscale="log", xlabel="Destination size")
    axes.xaxis.set_major_locator(LogLocator(base=4 if kib.max() > 16 * kib.min() else 2, numticks=12))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(lambda size, _: format_bytes(size * KIB))


def _legend_entry(name: str, study: Study) -> str:
    over = study.tests["over_limit"].sum()
    figures = f"peak {study.model.peak_gbps:g} GB/s, utilisation {study.averages()['avg_utilisation_pct']:.1f}%"
    return f"{study.scenario.title}\n{name}\n{figures}" + (f", {over:,} over 100%" if over else "")
