"""The ladder, and what limits each of its kernels."""

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.ncu import metrics
from ridgepoint.report.content import Block, Column, Definitions, Heading, Paragraph, Picture, Section, Table, table
from ridgepoint.report.evidence import Evidence
from ridgepoint.report.words import listed, whole
from ridgepoint.tabulate import views
from ridgepoint.tabulate.views import duration, factor, percent, scientific, significant

FIRST_RUNG = "k1"
COUNTERS = (
    Column("SM throughput", metrics.SM_THROUGHPUT, percent),
    Column("DRAM throughput", metrics.DRAM_THROUGHPUT, percent),
    Column("bytes used per sector", metrics.SECTOR_USE, percent),
    Column("bank conflicts", metrics.BANK_CONFLICTS, whole),
    Column("occupancy", metrics.OCCUPANCY, percent),
    Column("registers", metrics.REGISTERS, whole),
)
COUNTERS_NOTE = (
    "These counters come from Nsight Compute, after the timing; ncu.csv has them all. Bytes used per sector counts "
    "plain global loads only, so it is 0% for a kernel that loads by asynchronous copies."
)


def ladder(evidence: Evidence) -> Section:
    rows = views.at_headline_size(evidence.folded("timing"))
    if rows.empty:
        return Section("The ladder", [Paragraph("No kernel has a time at a square size; see Failures.")])

    is_builtin = rows["kernel"].map(lambda name: evidence.built.get(name, {}).get("kind") == "builtin")
    rungs = rows[is_builtin & ~rows["kernel"].isin([BASELINE, "auto"])]
    rows = rows.assign(
        tflops=rows["gflops"] / 1000,
        gain=rungs["ms"].shift() / rungs["ms"],
        over_first=rows.loc[rows["kernel"] == FIRST_RUNG, "ms"].max() / rows["ms"],
        runs_on=list(map(views.unit_name, rows["unit"], rows["products"])),
        accuracy=rows["accuracy"].str.upper(),
    )
    ideas = [(name, idea) for name in evidence.run["settings"]["kernels"] if (idea := _idea(evidence, name))]
    return Section(
        "The ladder",
        [
            Picture("ladder.png", "Each kernel's rate, error and ratio to cuBLAS"),
            Paragraph(
                f"At {rows['m'].iloc[0]}³. Gain is the speed-up over the rung above. Each kernel is held against the "
                "roof of the unit that it runs on; ×3 means that it spends three products on one, and has a third of "
                "that roof. Error is ‖C − ref‖ / ‖ref‖ against float64, and k0's is cuBLAS's."
            ),
            table(
                rows,
                Column("kernel", "label"),
                Column("time", "ms", duration),
                Column("TFLOP/s", "tflops", significant),
                Column("gain", "gain", factor),
                Column(f"over {FIRST_RUNG}", "over_first", factor),
                Column("of cuBLAS", "vs_cublas", lambda ratio: percent(100 * ratio)),
                Column("of roof", "pct_of_roof", percent),
                Column("error", "error", scientific),
                Column("runs on", "runs_on"),
                Column("accuracy", "accuracy"),
            ),
            Heading("Ratio to cuBLAS by size"),
            ratio_grid(evidence.by_shape("timing", "vs_cublas"), suffix="³"),
            Heading("Each kernel's idea"),
            Definitions(ideas),
        ],
    )


def limits(evidence: Evidence) -> Section:
    profiles = evidence.ncu
    counted = profiles[profiles["status"] == "ok"]
    blocks: list[Block] = [Picture("roofline.png", "The roofline, with a point per kernel")]
    if len(counted):
        sentences = counted["diagnosis"].where(counted["diagnosis"] != "", counted["reason"])
        blocks.append(Definitions(list(zip(counted["kernel"], sentences, strict=True))))
        blocks.append(table(counted, Column("kernel", "kernel"), *COUNTERS))
        blocks.append(Paragraph(COUNTERS_NOTE))
    for (status, reason), group in profiles.drop(counted.index).groupby(["status", "reason"], sort=False):
        lead = f"No counters for {listed(list(group['kernel']))}."
        blocks.append(Paragraph(f"Profile {status}: {reason}" if reason else f"Profile {status}.", lead=lead))
    return Section("What limits each kernel", blocks)


def ratio_grid(ratios: pd.DataFrame, suffix: str = "") -> Table:
    """A row per kernel and a column per shape. Columns are numbered, since a shape may have any name."""
    numbered = ratios.set_axis([str(index) for index in range(ratios.shape[1])], axis="columns")
    columns = [Column(f"{shape}{suffix}", str(index), factor) for index, shape in enumerate(ratios.columns)]
    return table(numbered.assign(kernel=ratios.index), Column("kernel", "kernel"), *columns)


def _idea(evidence: Evidence, kernel: str) -> str:
    return evidence.built.get(kernel, {}).get("idea", "")
