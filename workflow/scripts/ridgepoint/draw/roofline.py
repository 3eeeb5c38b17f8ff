"""roofline.png: the kernels and the named shapes under the roofs measured on the same card."""

import logging
from pathlib import Path

import pandas as pd

from ridgepoint.draw.roofline_axes import MOST_LABELS, add_legend, draw_chart, positions, set_frame
from ridgepoint.draw.roofline_points import kernel_point, kernel_rows, measured_roofs, shape_point, shape_rows
from ridgepoint.draw.style import figure
from ridgepoint.gpu.targets import tensor_roof_note
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence

log = logging.getLogger(__name__)

ROOM_FOR_SHAPE_LABELS = 70
SHAPES_TITLE = "Shapes, with their speed relative to cuBLAS"


def draw_roofline(path: Path, evidence: Evidence) -> None:
    """From ncu.csv and bench_median.csv. Warns of each point above its roof."""
    profiles, medians, ceilings, run = evidence.table("ncu"), evidence.medians, evidence.ceilings, evidence.run
    size = run.settings["roofline_size"]
    by_kernel = kernel_rows(profiles, medians, size)
    by_shape = shape_rows(medians, [shape["name"] for shape in run.settings["shapes"]])
    kernels = [kernel_point(row, ceilings, size) for _, row in by_kernel.iterrows()]
    shapes = [shape_point(row, ceilings) for _, row in by_shape.iterrows()]
    drawn = pd.concat([by_kernel, by_shape])
    roofs = measured_roofs(ceilings, drawn)
    origin = "modelled: no profiles" if by_kernel["modelled"].all() else "from the counters"

    notes = [f"{run.caption}. All roofs were measured in that run.", *_notes(by_kernel, profiles, bool(shapes))]
    notes += views.split_notes(drawn)
    if drawn["unit"].map(views.on_tensor_cores).any():
        notes.append(tensor_roof_note(run.gpu.arch))
    if max(len(kernels), by_shape["first"].sum()) > MOST_LABELS:
        notes.append(f"Each chart labels {MOST_LABELS} points at most; bench_median.csv has them all.")
    with figure(path, " ".join(notes), size=(13 if shapes else 8, 7.6)) as drawing:
        charts = drawing.subplots(1, 2 if shapes else 1, squeeze=False)[0]
        set_frame(charts[0], f"Kernels at {size}³, {origin}", roofs, positions(kernels + shapes))
        add_legend(charts[0], kernels)
        if shapes:
            set_frame(charts[1], SHAPES_TITLE, roofs, positions(shapes), room=ROOM_FOR_SHAPE_LABELS)
            add_legend(charts[1], shapes, "fastest besides cuBLAS")
            draw_chart(charts[1], roofs.without_caches(), shapes)
        draw_chart(charts[0], roofs, kernels)
    for point in (point for point in kernels + shapes if point.above_roof):
        speed = f"{point.gflops:,.0f} GFLOP/s"
        log.warning("warning: %s is above its roof, at %s; it is drawn and flagged", point.label, speed)


def _notes(by_kernel: pd.DataFrame, profiles: pd.DataFrame, has_shapes: bool) -> list[str]:
    notes = ["Speed is 2MNK over the time. Points too close to tell apart share a marker."]
    if not by_kernel["modelled"].all():
        notes.append("Profiled kernels have Nsight Compute's time and bytes.")
    if modelled := ["kernels without a profile"] * bool(by_kernel["modelled"].any()) + ["shapes"] * has_shapes:
        subject = " and ".join(modelled).capitalize()
        notes.append(f"{subject} have the benchmark's time and modelled intensity: A and B read once, C written once.")
    if untimed := profiles.loc[~profiles["kernel"].isin(by_kernel["kernel"]), "kernel"].tolist():
        notes.append(f"No time, so not drawn: {', '.join(untimed[:8])}{' and others' if untimed[8:] else ''}.")
    return notes
