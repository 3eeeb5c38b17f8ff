"""Several files side by side: a row and a roofline for each."""

from pathlib import Path

import pandas as pd

from ridgepoint.draw.style import OTHER_COLOURS
from ridgepoint.fixpipe.figure import MARKERS, MOST_LABELLED, draw_crowd, draw_model, roofline_axes, set_limits
from ridgepoint.fixpipe.study import Study
from ridgepoint.latency.sizes import KIB


def summary(studies: dict[str, Study]) -> pd.DataFrame:
    return pd.DataFrame(
        {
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
        for name, study in studies.items()
    )


def draw_comparison(png: Path, pdf: Path, studies: dict[str, Study]) -> None:
    made_up = any(study.source.made_up for study in studies.values())
    points = "Points include a made-up example, not measured on any hardware" if made_up else "Points are measured"
    caption = f"{points}. Curves and dashed peaks are modelled."
    with roofline_axes(png, pdf, caption, size=(12, max(6.5, 1.5 + 0.55 * len(studies)))) as axes:
        axes.set_title("Fixpipe rooflines by scenario")
        set_limits(axes, list(studies.values()))
        for index, (name, study) in enumerate(studies.items()):
            tests, colour = study.tests, OTHER_COLOURS[index % len(OTHER_COLOURS)]
            axes.axhline(study.model.peak_gbps, color=colour, linestyle="--", linewidth=0.8)
            draw_model(axes, study.model, color=colour)
            entry = _legend_entry(name, study)
            if len(tests) > MOST_LABELLED:
                draw_crowd(axes, tests, colour, entry)
            else:
                # Hollow and of different shapes, because scenarios can share a curve.
                style = {"color": colour, "fillstyle": "none", "markersize": 7, "clip_on": False, "label": entry}
                axes.plot(tests["bytes"] / KIB, tests["measured_gbps"], MARKERS[index % len(MARKERS)], **style)
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), labelspacing=1)


def _legend_entry(name: str, study: Study) -> str:
    over = study.tests["over_limit"].sum()
    figures = f"peak {study.model.peak_gbps:g} GB/s, utilisation {study.averages()['avg_utilisation_pct']:.1f}%"
    return f"{study.scenario.title}\n{name}\n{figures}" + (f", {over:,} over 100%" if over else "")
