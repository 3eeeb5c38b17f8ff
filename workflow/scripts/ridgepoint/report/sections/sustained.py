"""Speed and energy when launches run back to back."""

from ridgepoint.report.content import Block, Column, Paragraph, Section, table
from ridgepoint.report.words import listed, whole
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import duration, factor, significant

TITLE = "Sustained speed and energy"
METHOD = (
    "Elsewhere, the card rests between launches. Here each kernel runs back to back at {size}³ until its speed has "
    "settled, and is then measured for {seconds:g} s. A card that meets its power cap lowers its clock. Power is the "
    "whole card's, from its energy counter, and every ratio is to cuBLAS in FP32."
)
DOUBTS = {
    "unsettled": "Its speed was still changing; raise sustained.seconds.",
    "other_process": "Another process used the card, and its energy is counted too.",
}


def section(evidence: Evidence) -> Section:
    rows = evidence.table("sustained")
    if rows.empty:
        return Section(TITLE, [])
    timings = evidence.medians
    tf32 = set(timings.loc[timings["accuracy"] == "tf32", "kernel"] if len(timings) else ())
    names = [
        views.with_choice(row.kernel, row.path) + " (less accurate)" * (row.dtype != "fp32" or row.kernel in tf32)
        for row in rows.itertuples()
    ]
    rows = rows.assign(name=names, tflops=rows["gflops"] / 1000, capped=rows["flags"].str.contains("sw_power_cap"))
    rows["capped"] = rows["capped"].map({True: "at the cap", False: ""})
    seconds = (evidence.run.settings.get("sustained") or {}).get("seconds")
    method = METHOD if seconds else METHOD.replace(" for {seconds:g} s", "")
    blocks: list[Block] = [Paragraph(method.format(size=rows["shape"].iloc[0], seconds=seconds))]
    columns = (
        *(Column("kernel", "name"), Column("time", "ms", duration), Column("× cuBLAS", "vs_cublas", factor)),
        *(Column("in single launches", "single_vs_cublas", factor), Column("TFLOP/s", "tflops", significant)),
        *(Column("watts", "watts", whole, "capped"), Column("GFLOP/J", "gflop_per_joule", significant)),
        Column("SM MHz", "sm_mhz", whole),
    )
    if len(timed := rows.dropna(subset="ms")):
        blocks.append(table(timed, *columns))
    for (status, note), alike in rows[rows["note"] != ""].groupby(["status", "note"], sort=False):
        lacking = "No energy figure" if status == "ok" else "No time"
        blocks.append(Paragraph(f"{note}.", lead=f"{lacking} for {listed(list(alike['name']))}:"))
    for flag, doubt in DOUBTS.items():
        if flagged := list(rows.loc[rows["flags"].str.contains(flag), "name"]):
            blocks.append(Paragraph(doubt, lead=f"{listed(flagged)}:"))
    return Section(TITLE, blocks)
