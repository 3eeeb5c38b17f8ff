"""Which kernels worked."""

from dataclasses import dataclass

import pandas as pd

from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence


@dataclass(frozen=True)
class Outcomes:
    """A sweep counts once, and works if one of its variants does."""

    worked: list[str]
    failed: list[str]  # a forced portable path that fails stands here by its own name
    untimed: list[str]
    variants: int
    failed_variants: int


def faults(evidence: Evidence) -> pd.DataFrame:
    """To decline a problem is no fault."""
    rows = evidence.failures
    return rows[rows["status"] != "declined"]


def sound(evidence: Evidence) -> pd.DataFrame:
    """A kernel that failed anywhere keeps its other times in the tables, but makes no headline."""
    return evidence.medians[~evidence.medians["kernel"].isin(faults(evidence)["kernel"])]


def ranked(evidence: Evidence) -> pd.DataFrame:
    """Nor does a time that the card's roof rules out. A sweep stands as its winner, at its second timing."""
    rows = sound(evidence)
    rows = views.folded(rows[~rows["above_roof"].astype(bool)])
    keys = ["stage", "shape", "kernel"]
    again = rows[keys].merge(evidence.table("sweeps"), how="left", on=keys).set_axis(rows.index)
    ms = again["retimed_ms"].astype(float).fillna(rows["ms"])
    rates = {rate: rows[rate] * rows["ms"] / ms for rate in ("gflops", "pct_of_roof")}
    return rows.assign(ms=ms, vs_cublas=again["retimed_vs_cublas"].astype(float).fillna(rows["vs_cublas"]), **rates)


def outcomes(evidence: Evidence) -> Outcomes:
    faulty = list(faults(evidence)["kernel"].unique())
    timed = set(map(evidence.family, sound(evidence)["kernel"].unique()))
    configured = dict.fromkeys(map(evidence.family, evidence.run.settings["kernels"]))
    failed = [name for name in dict.fromkeys(map(evidence.family, faulty)) if name not in timed]
    variants = {name for name, kernel in evidence.kernels.items() if kernel["sweep"]}
    worked = [name for name in configured if name in timed]
    untimed = [name for name in configured if name not in timed and name not in failed]
    return Outcomes(worked, failed, untimed, len(variants), len(variants.intersection(faulty)))
