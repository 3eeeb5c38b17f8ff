"""The ladder: every kernel at the square sizes."""

import pandas as pd

from ridgepoint.build.catalog import BASELINE, PORTABLE_SUFFIX
from ridgepoint.report.content import Block, Column, Definitions, Heading, Paragraph, Picture, Section, table
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import duration, factor, percent, scientific, significant

FIRST_RUNG = "k1"
CUBLAS_TF32 = Column("cuBLAS in TF32", "cublas_tf32_ms", duration)


def section(evidence: Evidence) -> Section:
    rows = views.at_headline_size(evidence.folded("timing"))
    if rows.empty:
        return Section("The ladder", [])
    rows = _with_gains(evidence, rows).assign(
        label=list(map(views.with_choice, rows["label"], rows["path"])),
        tflops=rows["gflops"] / 1000,
        over_first=rows.loc[rows["kernel"] == FIRST_RUNG, "ms"].max() / rows["ms"],
        roof=list(map(_roof, rows["wall"], rows["unit"], rows["products"])),
    )
    blocks: list[Block] = [
        Picture("ladder.png", "Each kernel's rate, error and ratio to cuBLAS"),
        Paragraph(" ".join(_notes(rows))),
        table(
            rows,
            Column("kernel", "label"),
            Column("time", "ms", duration),
            CUBLAS_TF32,
            Column("× cuBLAS", "vs_cublas", factor),
            Column("TFLOP/s", "tflops", significant),
            Column("gain", "gain", factor, suffix="over"),
            Column(f"over {FIRST_RUNG}", "over_first", factor),
            Column("of roof", "pct_of_roof", percent),
            Column("roof", "roof"),
            Column("error", "error", scientific),
        ),
    ]
    if len(evidence.run.settings["sizes"]) > 1:
        blocks += [Heading("Ratio to cuBLAS by size"), *ratio_grid(evidence, "timing", suffix="³")]
    ideas = [(name, kernel["idea"]) for name, kernel in evidence.kernels.items() if kernel["idea"]]
    if len(ideas) > 1:
        blocks += [Heading("Each kernel's idea"), Definitions(ideas)]
    return Section("The ladder", blocks)


def ratio_grid(evidence: Evidence, stage: str, suffix: str = "") -> list[Block]:
    """A row per kernel and a column per shape. Fields are numbered, since a shape may have any name."""
    ratios, paths = evidence.by_shape(stage, "vs_cublas"), evidence.by_shape(stage, "path").fillna("")
    fields, columns = {"kernel": list(ratios.index)}, [Column("kernel", "kernel")]
    for index, shape in enumerate(ratios):
        choices = map(views.chosen, paths.index, paths[shape])
        fields |= {f"ratio{index}": list(ratios[shape]), f"by{index}": [name and f"({name})" for name in choices]}
        columns.append(Column(f"{shape}{suffix}", f"ratio{index}", factor, suffix=f"by{index}"))
    note = views.tf32_note(evidence.folded(stage).sort_index())
    return [table(pd.DataFrame(fields), *columns), *[Paragraph(note)] * bool(note)]


def _with_gains(evidence: Evidence, rows: pd.DataFrame) -> pd.DataFrame:
    """A gain names the rung that it is over, since other rows may stand between the two."""
    builtin = {name for name, kernel in evidence.kernels.items() if kernel["kind"] == "builtin"}
    rungs = rows[rows["kernel"].isin(builtin - {BASELINE, views.AUTO})]
    return rows.assign(gain=rungs["ms"].shift() / rungs["ms"], over=rungs["kernel"].map("over {}".format).shift())


def _roof(wall: str, unit: str, products: int) -> str:
    return "DRAM" if wall == "dram" else views.unit_name(unit, products)


def _notes(rows: pd.DataFrame) -> list[str]:
    notes = [f"At {rows['m'].iloc[0]}³. Each kernel is held against the roof of the unit that it runs on."]
    notes += [views.split_note(row.kernel, row.products) for row in rows[rows["products"] > 1].head(1).itertuples()]
    if rows["kernel"].str.endswith(PORTABLE_SUFFIX).any():
        notes.append(f"A {PORTABLE_SUFFIX} row is the kernel's path for Ampere and Ada, forced on this card.")
    return [*notes, "Error is ‖C − ref‖ / ‖ref‖ against float64, and k0's is cuBLAS's."]
