"""What a reader should know first."""

import statistics
from typing import Any

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.report.content import Highlight, Highlights, Paragraph, Section
from ridgepoint.report.evidence import Evidence
from ridgepoint.report.words import counted, listed
from ridgepoint.tabulate.views import at_headline_size, factor, on_tensor_cores, percent, scientific, significant

CEILINGS = {
    "ffma_gflops": "{} TFLOP/s of FP32 FMAs",
    "tensor_fp16_gflops": "{} TFLOP/s on FP16 tensor cores",
    "tensor_tf32_gflops": "{} TFLOP/s on TF32 tensor cores",
    "dram_gbps": "{} TB/s from DRAM",
}


def notices(evidence: Evidence) -> list[Paragraph]:
    run, medians = evidence.run, evidence.medians
    warnings = list(run["warnings"])
    if run["throttling"]:
        warnings.append(f"{run['throttling']} See Spread and throttling.")
    if failed := evidence.failed_kernels:
        warnings.append(f"{listed(failed)} failed; see Failures.")
    if above := list(medians.loc[medians["above_roof"].astype(bool), "kernel"].unique()):
        warnings.append(f"{listed(above)} ran above the measured roof; see Spread and throttling.")
    found = [Paragraph(text, lead="Warning:") for text in warnings]
    if run["recording"]:
        text = f"Nothing here was measured on this machine: these figures were recorded on {run['gpu']['name']}."
        found.insert(0, Paragraph(text, lead="This is the bundled recording."))
    return found


def headline(evidence: Evidence) -> Section:
    """A kernel that failed anywhere keeps its other times in the tables, but makes no headline."""
    sound = evidence.medians[~evidence.medians["kernel"].isin(evidence.failed_kernels)]
    highlights = [*_at_one_size(at_headline_size(sound)), *_over_all_shapes(sound)]
    ceilings = evidence.ceilings
    roofs = [text.format(significant(ceilings[key] / 1000)) for key, text in CEILINGS.items() if ceilings.get(key)]
    method = Paragraph(
        "The baseline, k0, is cuBLAS in pedantic FP32, and a ratio is its time over the kernel's. Times are medians "
        f"with a cold L2. The roofs were measured in this run: {listed(roofs)}."
    )
    return Section("Headline", [Highlights(highlights), method] if highlights else [method])


def _at_one_size(rows: pd.DataFrame) -> list[Highlight]:
    """The fastest kernel of FP32 accuracy on each kind of unit, then cuBLAS. auto would only repeat one of them."""
    ours = rows[~rows["kernel"].isin([BASELINE, "auto"]) & (rows["accuracy"] == "fp32")].dropna(subset="vs_cublas")
    ranked = ours.assign(tensor=ours["unit"].map(on_tensor_cores)).sort_values("ms", kind="stable")
    fastest = map(_of_kernel, ranked.drop_duplicates("tensor").to_dict("records"))
    return [*fastest, *map(_of_baseline, rows[rows["kernel"] == BASELINE].to_dict("records"))]


def _of_kernel(row: dict[str, Any]) -> Highlight:
    return Highlight(
        f"{factor(row['vs_cublas'])} cuBLAS",
        f"{row['kernel']} at {row['m']}³, {'on' if row['tensor'] else 'without'} tensor cores: "
        f"{significant(row['gflops'] / 1000)} TFLOP/s, {percent(row['pct_of_roof'])} of its roof. "
        f"Its error is {scientific(row['error'])}, and cuBLAS's {scientific(row['cublas_error'])}.",
    )


def _of_baseline(row: dict[str, Any]) -> Highlight:
    text = f"cuBLAS itself at {row['m']}³: {percent(row['pct_of_roof'])} of its roof."
    return Highlight(f"{significant(row['gflops'] / 1000)} TFLOP/s", text)


def _over_all_shapes(medians: pd.DataFrame) -> list[Highlight]:
    rows = medians[medians["kernel"] == "auto"].drop_duplicates(["m", "n", "k"]).dropna(subset="vs_cublas")
    if len(rows) < 2:
        return []
    worst, best = (rows.loc[index] for index in (rows["vs_cublas"].idxmin(), rows["vs_cublas"].idxmax()))
    ends = [f"{factor(row['vs_cublas'])} at {row['shape']}" for row in (worst, best)]
    text = f"auto, as a geometric mean over {counted(len(rows), 'shape')}, from {ends[0]} to {ends[1]}."
    return [Highlight(f"{factor(statistics.geometric_mean(rows['vs_cublas']))} cuBLAS", text)]
