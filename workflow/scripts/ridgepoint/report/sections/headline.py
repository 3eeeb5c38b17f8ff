"""The figures to quote."""

import statistics

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.gpu.targets import tensor_roof_note
from ridgepoint.report.content import Highlight, Highlights, Paragraph, Section
from ridgepoint.report.outcomes import faults, ranked
from ridgepoint.report.words import counted, listed
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.input_views import FAMILIES, rivals
from ridgepoint.tabulate.views import AUTO, at_headline_size, factor, on_tensor_cores, percent, scientific, significant

CEILINGS = {
    "ffma_gflops": "{} TFLOP/s of FP32 FMAs",
    "tensor_fp16_gflops": "{} TFLOP/s on FP16 tensor cores",
    "tensor_tf32_gflops": "{} TFLOP/s on TF32 tensor cores",
    "dram_gbps": "{} TB/s from DRAM",
}


def section(evidence: Evidence) -> Section:
    medians, ceilings = ranked(evidence), evidence.ceilings
    highlights = [*_at_one_size(at_headline_size(medians)), *_over_all_shapes(medians), *_worst_input(evidence)]
    roofs = [text.format(significant(ceilings[key] / 1000)) for key, text in CEILINGS.items() if key in ceilings]
    method = Paragraph(
        "The baseline, k0, is cuBLAS in pedantic FP32, and a ratio is its time over the kernel's. Times are medians "
        f"with a cold L2. The roofs were measured in this run: {listed(roofs)}. "
        f"{tensor_roof_note(evidence.run.gpu.arch)}".strip()
    )
    return Section("Headline", [Highlights(highlights), method] if highlights else [method])


def _at_one_size(rows: pd.DataFrame) -> list[Highlight]:
    """The fastest kernel of FP32 accuracy on each kind of unit, then cuBLAS. auto would only repeat one of them."""
    ours = rows[~rows["kernel"].isin([BASELINE, AUTO]) & (rows["accuracy"] == "fp32")].dropna(subset="vs_cublas")
    ranked = ours.assign(tensor=ours["unit"].map(on_tensor_cores)).sort_values("ms", kind="stable")
    fastest = [
        Highlight(
            f"{factor(row.vs_cublas)} cuBLAS",
            f"{row.kernel} at {row.m}³, {'on' if row.tensor else 'without'} tensor cores: "
            f"{significant(row.gflops / 1000)} TFLOP/s, {percent(row.pct_of_roof)} of its roof. "
            f"Its error is {scientific(row.error)}, and cuBLAS's {scientific(row.cublas_error)}.",
        )
        for row in ranked.drop_duplicates("tensor").itertuples()
    ]
    return fastest + [
        Highlight(
            f"{significant(row.gflops / 1000)} TFLOP/s",
            f"cuBLAS itself at {row.m}³: {percent(row.pct_of_roof)} of its roof.",
        )
        for row in rows[rows["kernel"] == BASELINE].itertuples()
    ]


def _over_all_shapes(medians: pd.DataFrame) -> list[Highlight]:
    rows = medians[medians["kernel"] == AUTO].drop_duplicates(["m", "n", "k"]).dropna(subset="vs_cublas")
    if len(rows) < 2:
        return []
    worst, best = (rows.loc[index] for index in (rows["vs_cublas"].idxmin(), rows["vs_cublas"].idxmax()))
    ends = [f"{factor(row['vs_cublas'])} at {row['shape']}" for row in (worst, best)]
    text = f"auto, as a geometric mean over {counted(len(rows), 'shape')}, from {ends[0]} to {ends[1]}."
    return [Highlight(f"{factor(statistics.geometric_mean(rows['vs_cublas']))} cuBLAS", text)]


def _worst_input(evidence: Evidence) -> list[Highlight]:
    rows = rivals(evidence.table("inputs"))
    if rows.empty or AUTO in set(faults(evidence)["kernel"]) or (families := rows[rows["group"] == FAMILIES]).empty:
        return []
    worst = families.loc[families["vs_cublas"].idxmin()]
    kinds = counted(families["family"].nunique(), "kind")
    text = f"{worst['kernel']} on “{worst['family']}”, its worst of {kinds} of matrix."
    return [Highlight(f"{factor(worst['vs_cublas'])} cuBLAS", text)]
