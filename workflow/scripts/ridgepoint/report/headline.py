"""What a reader should know first."""

import statistics

import pandas as pd

from ridgepoint.report.content import Highlight, Highlights, Paragraph, Section, counted, listed
from ridgepoint.report.evidence import Evidence
from ridgepoint.tabulate.measurements import BASELINE
from ridgepoint.tabulate.views import at_headline_size, factor, on_tensor_cores, percent, scientific, significant

CEILINGS = {
    "ffma_gflops": "{} TFLOP/s of FP32 FMAs",
    "tensor_fp16_gflops": "{} TFLOP/s on FP16 tensor cores",
    "tensor_tf32_gflops": "{} TFLOP/s on TF32 tensor cores",
    "dram_gbps": "{} TB/s from DRAM",
}


def notices(evidence: Evidence) -> list[Paragraph]:
    run, failures, medians = evidence.run, evidence.failures, evidence.medians
    warnings = list(run["warnings"])
    if failed := list(failures.loc[failures["status"] != "declined", "kernel"].unique()):
        warnings.append(f"{listed(failed)} failed; see Failures.")
    if above := list(medians.loc[medians["above_roof"].astype(bool), "kernel"].unique()):
        warnings.append(f"{listed(above)} ran above the measured roof; see Spread and throttling.")
    found = [Paragraph(text, lead="Warning:") for text in warnings]
    if run["recording"]:
        text = f"Nothing here was measured on this machine: these figures were recorded on {run['gpu']['name']}."
        found.insert(0, Paragraph(text, lead="This is the bundled recording."))
    return found


def headline(evidence: Evidence) -> Section:
    highlights = [*_at_one_size(at_headline_size(evidence.medians)), *_over_all_shapes(evidence.medians)]
    ceilings = evidence.ceilings
    roofs = [text.format(significant(ceilings[key] / 1000)) for key, text in CEILINGS.items() if ceilings.get(key)]
    method = Paragraph(
        "The baseline, k0, is cuBLAS in pedantic FP32, and a ratio is its time over the kernel's. Times are medians "
        f"with a cold L2. The roofs were measured in this run: {listed(roofs)}."
    )
    return Section("Headline", [Highlights(highlights), method] if highlights else [method])


def _at_one_size(rows: pd.DataFrame) -> list[Highlight]:
    ours = rows[(rows["kernel"] != BASELINE) & (rows["accuracy"] == "fp32")].dropna(subset="vs_cublas")
    ranked = ours[ours["kernel"] != "auto"].sort_values("ms", kind="stable").to_dict("records")
    tensor = [row for row in ranked if on_tensor_cores(row["unit"])]
    plain = [row for row in ranked if not on_tensor_cores(row["unit"])]
    return [
        *(
            Highlight(
                f"{factor(row['vs_cublas'])} cuBLAS",
                f"{row['kernel']} at {row['m']}³, {kind}: {_rate(row)}. Its error is {scientific(row['error'])}, "
                f"and cuBLAS's {scientific(row['cublas_error'])}.",
            )
            for kind, fastest in {"on tensor cores": tensor[:1], "without tensor cores": plain[:1]}.items()
            for row in fastest
        ),
        *(
            Highlight(f"{significant(row['gflops'] / 1000)} TFLOP/s", _baseline(row))
            for row in rows[rows["kernel"] == BASELINE].to_dict("records")
        ),
    ]


def _over_all_shapes(medians: pd.DataFrame) -> list[Highlight]:
    rows = medians[medians["kernel"] == "auto"].drop_duplicates(["m", "n", "k"]).dropna(subset="vs_cublas")
    if len(rows) < 2:
        return []
    worst, best = (rows.loc[index] for index in (rows["vs_cublas"].idxmin(), rows["vs_cublas"].idxmax()))
    ends = [f"{factor(row['vs_cublas'])} at {row['shape']}" for row in (worst, best)]
    text = f"auto, as a geometric mean over {counted(len(rows), 'shape')}, from {ends[0]} to {ends[1]}."
    return [Highlight(f"{factor(statistics.geometric_mean(rows['vs_cublas']))} cuBLAS", text)]


def _rate(row: dict) -> str:
    return f"{significant(row['gflops'] / 1000)} TFLOP/s, {percent(row['pct_of_roof'])} of its roof"


def _baseline(row: dict) -> str:
    return f"cuBLAS itself at {row['m']}³: {percent(row['pct_of_roof'])} of its roof."
