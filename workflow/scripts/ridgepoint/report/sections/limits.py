"""What limits each kernel: where its time goes, and what to try next."""

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.ncu import metrics
from ridgepoint.ncu.table import HOT_LINES
from ridgepoint.report.content import Block, Card, Cards, Column, Command, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.words import whole
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import percent

TITLE = "What limits each kernel"
COUNTERS = (
    *(Column("kernel", "kernel"), Column("at", "place")),
    Column("SM throughput", metrics.SM_THROUGHPUT, percent),
    Column("DRAM throughput", metrics.DRAM_THROUGHPUT, percent),
    Column("bytes used per sector", "sector_use_pct", percent),
    Column("bank conflicts per shared access", "bank_conflict_pct", percent),
    Column("occupancy", metrics.OCCUPANCY, percent),
    Column("registers", metrics.REGISTERS, whole),
)
COUNTERS_NOTE = (
    "From Nsight Compute, after the timing; ncu.csv has them all. Bytes used per sector describes plain global loads, "
    "so it is left out where TMA or cp.async fetches the operands."
)
SAMPLES_NOTE = (
    "Waits and lines are shares of the samples of all warps. A wait is counted at the instruction that needs a value, "
    "not at the one that asked for it. Where some warps only load, their waits are part of the design."
)


def section(evidence: Evidence) -> Section:
    if evidence.medians.empty:
        return Section(TITLE, [])
    blocks: list[Block] = [Picture("roofline.png", "The roofline, with a point per kernel")]
    profiles = evidence.table("ncu")
    if len(profiles := profiles[profiles["status"] == "ok"]):
        profiles = profiles.assign(place=[_place(evidence, shape) for shape in profiles["metrics_shape"]])
        blocks.append(Cards([_card(evidence, profile) for _, profile in profiles.iterrows()]))
        blocks += [Paragraph(SAMPLES_NOTE)] * bool(profiles["stalls"].any())
        blocks += [Heading("Counters"), table(profiles, *COUNTERS), Paragraph(COUNTERS_NOTE)]
    return Section(TITLE, blocks)


def _card(evidence: Evidence, profile: pd.Series) -> Card:
    kernel, medians = profile["kernel"], evidence.medians
    same = medians[(medians["kernel"] == kernel) & (_shapes(medians) == profile["metrics_shape"])]
    name = views.with_choice(kernel, same["path"].iloc[0]) if len(same) else kernel
    return card(name, profile, advice="" if kernel == BASELINE else profile["advice"])


def card(name: str, profile: pd.Series, advice: str = "") -> Card:
    """From a row of ncu.csv, and its `place`."""
    facts: list[tuple[str, str | list[Command]]] = [
        ("Why", profile["diagnosis"] or profile["reason"]),
        ("Warps wait", profile["stalls"]),
        ("Hottest lines", [Command(line) for line in profile[HOT_LINES] if line]),
        ("Try", advice),
    ]
    return Card(f"{name} at {profile['place']}", [(term, text) for term, text in facts if text])


def _place(evidence: Evidence, shape: str) -> str:
    """`4096³`, or `decode-b8, 8×18944×3584`."""
    sides = views.sides(*map(int, shape.split("x")))
    names = evidence.medians.loc[_shapes(evidence.medians) == shape, "shape"]
    return sides if names.empty or sides.endswith("³") else f"{names.iloc[0]}, {sides}"


def _shapes(medians: pd.DataFrame) -> pd.Series:
    """As ncu.csv spells them."""
    return medians["m"].astype(str) + "x" + medians["n"].astype(str) + "x" + medians["k"].astype(str)
