"""What a reader might look for, and this run does not hold."""

from ridgepoint.report.content import Definitions, Section
from ridgepoint.report.words import some
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import AUTO

EARLIER = "Earlier releases did not record this"


def section(evidence: Evidence) -> Section:
    profiles, medians = evidence.table("ncu"), evidence.medians
    counted = profiles[profiles["status"] == "ok"]
    entries = [
        (f"Counters for {some(group['kernel'])}", f"Profile {status}: {reason}" if reason else f"Profile {status}.")
        for (status, reason), group in profiles.drop(counted.index).groupby(["status", "reason"], sort=False)
    ]
    if len(counted) and not counted["stalls"].any():
        entries.append(("Stall reasons and hottest lines", f"Its profiles hold no samples of the warps. {EARLIER}."))
    if AUTO in set(medians["kernel"]) and "inputs" not in evidence.run.settings and evidence.table("inputs").empty:
        text = f"Only uniform random matrices were timed, untransposed and one at a time. {EARLIER}."
        entries.append(("Real matrices, layouts and batches", text))
    if "sustained" not in evidence.run.settings and evidence.table("sustained").empty:
        entries.append(("Sustained speed and energy", f"Only single launches were timed. {EARLIER}."))
    inexact = medians[medians["accuracy"] == "tf32"]
    if len(inexact) and inexact["cublas_tf32_ms"].isna().all():
        entries.append(("cuBLAS's time in TF32", f"TF32 kernels stand beside FP32 cuBLAS alone. {EARLIER}."))
    if not evidence.run.has_sources:
        entries.append(("The kernels' sources", f"Its archive has only their hash. {EARLIER}."))
    return Section("What this run lacks", [Definitions(entries)] if entries else [])
