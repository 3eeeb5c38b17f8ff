"""How steady the times and the card were."""

import pandas as pd

from ridgepoint.report.content import Appendix, Block, Column, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.sections.ladder import CUBLAS_TF32
from ridgepoint.report.trust import round_spreads
from ridgepoint.report.words import some
from ridgepoint.tabulate.clocks import clock_summary
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import duration, factor, marked, percent, scientific, significant

TITLE = "Spread and throttling"
STEADY_PCT = 1.0
KERNEL = Column("kernel", "kernel")
TIMES = (
    *(KERNEL, Column("shape", "shape"), Column("time", "ms", duration), CUBLAS_TF32),
    *(Column("TFLOP/s", "tflops", significant), Column("× cuBLAS", "vs_cublas", factor)),
    *(Column("of roof", "pct_of_roof", percent), Column("error", "error", scientific)),
    *(Column("cuBLAS's error", "cublas_error", scientific), Column("spread", "spread_pct", percent)),
    *(Column("across rounds", "ratio_spread_pct", percent), Column("path", "path"), Column("flags", "flags")),
)


def section(evidence: Evidence) -> Section:
    rows, clocks = evidence.medians, evidence.table("clocks")
    if rows.empty:
        return Section(TITLE, [])
    rows = rows.assign(
        kernel=marked(rows["kernel"], rows["accuracy"]),
        tflops=rows["gflops"] / 1000,
        flags=rows["flags"].str.replace(",", ", "),
    )
    blocks: list[Block] = [
        Paragraph(f"{_sample_spread(rows)} {_round_spread(rows, round_spreads(evidence))}".strip()),
        Paragraph(clock_summary(clocks)),
        *[Picture("clocks.png", "The SM clock, power and temperature over the timing")] * bool(len(clocks)),
        *_flagged(rows),
        Appendix("Every time", "bench_median.csv", table(rows, *TIMES)),
    ]
    return Section(TITLE, blocks)


def _sample_spread(rows: pd.DataFrame) -> str:
    if (spreads := rows["spread_pct"].dropna()).empty:
        return "No time has more than one sample."
    widest = rows.loc[spreads.idxmax()]
    return (
        f"The interquartile range of a time's samples is typically {spreads.median():.2f}% of it, and at most "
        f"{percent(spreads.max())} ({widest['kernel']} at {widest['shape']})."
    )


def _round_spread(rows: pd.DataFrame, spreads: pd.Series) -> str:
    if spreads.empty:
        return ""
    loose = rows.loc[spreads[spreads > STEADY_PCT].sort_values(ascending=False, kind="stable").index]
    start = f"At {some(rows.loc[spreads.index, 'shape'])}, ratios to cuBLAS agree across rounds within"
    if loose.empty:
        return f"{start} {spreads.max():.2f}%."
    named = (f"{row.kernel} at {row.shape} ({percent(row.ratio_spread_pct)})" for row in loose.itertuples())
    return f"{start} {STEADY_PCT:g}%, except {some(named)}."


def _flagged(rows: pd.DataFrame) -> list[Block]:
    flags = rows["flags"].str.split(", ").where(rows["flags"] != "").explode().dropna()
    flags = pd.concat([flags, pd.Series("above its roof", index=rows.index[rows["above_roof"].astype(bool)])])
    if flags.empty:
        return []
    flagged = rows.loc[flags.index].assign(flag=flags.to_numpy())
    grouped = flagged.groupby(["kernel", "flag"], sort=False)["shape"].agg(some).reset_index()
    return [Heading("Flagged times"), table(grouped, KERNEL, Column("flag", "flag"), Column("at", "shape"))]
