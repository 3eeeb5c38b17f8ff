"""The config's torch operators, in short. Each has a report of its own."""

import pandas as pd

from ridgepoint.report.content import Block, Column, Definitions, Finding, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.words import counted
from ridgepoint.store.operators import folder_of
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import duration, factor, percent, scientific

TITLE = "Operators"
METHOD = (
    "Each candidate is judged against float64, beside the error of torch's eager reference, and timed from a cold L2 "
    "on new values for every call. The floor is the longest of the times that memory, the math unit and a launch allow."
)
ABOVE_ROOF = "It is faster than the roof allows, so it is not ranked: it does less than the work that was counted."
COLUMNS = (
    *(Column("candidate", "kernel"), Column("case", "shape"), Column("verdict", "verdict")),
    *(Column("time", "ms", duration), Column("× eager", "vs_baseline", factor)),
    *(Column("of its roof", "pct_of_roof", percent), Column("bound by", "bound")),
    *(Column("error", "error", scientific), Column("flags", "flags")),
)


def section(evidence: Evidence) -> Section:
    rows = evidence.table("operators")
    if rows.empty:
        return Section(TITLE, [])
    blocks: list[Block] = [Paragraph(METHOD)]
    for name, own in rows.groupby("operator", sort=False):
        folder = folder_of(str(name))
        blocks += [Heading(str(name)), *results(own, f"{folder}/roofline.png")]
        blocks.append(Paragraph(f"{folder}/report.html has its diagnoses and instruction counts."))
    return Section(TITLE, blocks)


def results(rows: pd.DataFrame, picture: str) -> list[Block]:
    blocks: list[Block] = [Picture(picture, "Each candidate's share of its roof, and the roofline")]
    blocks += [table(rows, *COLUMNS)] * bool(len(rows))
    notes = rows["note"].mask(rows["above_roof"], (ABOVE_ROOF + " " + rows["note"]).str.strip())
    reasons = rows.assign(note=notes)[notes != ""].drop_duplicates(["kernel", "verdict"])
    if len(reasons):
        places = (" at ".join(filter(None, place)) for place in zip(reasons["kernel"], reasons["shape"], strict=True))
        blocks.append(Definitions(list(zip(places, reasons["note"], strict=True))))
    return blocks


def findings(rows: pd.DataFrame) -> list[Finding]:
    """The fastest right candidate of each of the first few cases, and how many are right."""
    faulty = rows.loc[rows["verdict"].isin(["wrong", "imprecise"]) & rows["ms"].isna(), "kernel"].unique()
    ranked = rows[(rows["verdict"] == "right") & ~rows["above_roof"] & ~rows["kernel"].isin(faulty)]
    found = []
    for shape, case in list(ranked.groupby("shape", sort=False))[:3]:
        best = case.loc[case["ms"].idxmin()]
        ratio = f", at {factor(best['vs_baseline'])} eager" * bool(
            best["kernel"] != "eager" and best["vs_baseline"] > 0
        )
        share = f", {percent(best['pct_of_roof'])} of the {best['bound']} roof" if best["pct_of_roof"] > 0 else ""
        found.append(Finding("Fastest", best["kernel"] + ratio, f"It takes {duration(best['ms'])} at {shape}{share}."))
    verdict = f"{ranked['kernel'].nunique()} right, {len(faulty) or 'none'} failed"
    reason = f"Of {counted(rows['kernel'].nunique(), 'candidate')}, the reference included."
    return [*found, Finding("Candidates", verdict, reason, "bad" if len(faulty) else "good")]
