"""Each sweep's best variant, and those that cannot be told from it."""

import pandas as pd

from ridgepoint.report.content import Appendix, Block, Column, Heading, Paragraph, Section, table
from ridgepoint.report.sections.ladder import CUBLAS_TF32
from ridgepoint.report.words import some, whole
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import duration, factor, percent

METHOD = (
    "The best variant at each shape. One that trails it by no more than the spread of either's times ties with it. The "
    "least of many times flatters its owner, so each winner was timed again beside cuBLAS: quote that figure."
)
PLACE = ["stage", "shape"]
SHAPE, TIME, RATIO = Column("shape", "shape"), Column("time", "ms", duration), Column("× cuBLAS", "vs_cublas", factor)


def section(evidence: Evidence) -> Section:
    rows = evidence.table("sweeps")
    if rows.empty:
        return Section("Sweeps", [])
    keys = [*PLACE, "kernel"]
    rows = rows.merge(
        evidence.medians[[*keys, "accuracy", "spread_pct", "ratio_spread_pct", CUBLAS_TF32.field]], on=keys
    )
    blocks: list[Block] = [Paragraph(METHOD)]
    for name, variants in rows.groupby("sweep", sort=False):
        inexact = "tf32" in set(variants["accuracy"])
        blocks += [Heading(name + views.LESS_ACCURATE if inexact else name), *_sweep(variants)]
    return Section("Sweeps", blocks)


def _sweep(variants: pd.DataFrame) -> list[Block]:
    contests = [contest.assign(tied=views.tied(contest)) for _, contest in variants.groupby(PLACE, sort=False)]
    winners = table(
        pd.concat(map(_winner, contests)),
        *(SHAPE, Column("best", "defines"), Column("ties with", "ties"), TIME, CUBLAS_TF32, RATIO),
        Column("the rest trail by", "margin", percent),
        Column("timed again", "retimed_ms", duration),
        Column("× cuBLAS again", "retimed_vs_cublas", factor),
    )
    ranked = pd.concat(contests)
    is_tie = ranked["tied"] & (ranked.groupby(PLACE)["tied"].transform("sum") > 1)
    ranking = table(
        ranked.assign(rank=ranked["rank"].mask(ranked["tied"], 1), tie=is_tie.map({True: "(tie)", False: ""})),
        *(Column("variant", "defines"), SHAPE, Column("rank", "rank", whole, suffix="tie"), TIME, RATIO),
        Column("behind by", "behind_pct", percent),
        Column("spread", "spread_pct", percent),
    )
    return [winners, Appendix("Every variant, ranked", "sweeps.csv", ranking)]


def _winner(contest: pd.DataFrame) -> pd.DataFrame:
    """sweeps.csv is sorted by rank."""
    ties = contest.loc[contest["tied"], "defines"].iloc[1:]
    return contest.head(1).assign(ties=some(ties, 2), margin=contest.loc[~contest["tied"], "behind_pct"].min())
