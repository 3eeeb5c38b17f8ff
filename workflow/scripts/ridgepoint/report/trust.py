"""The sections that say how far the figures can be trusted: checks, failures, spread and the run's identity."""

import pandas as pd

from ridgepoint.report.content import Appendix, Block, Column, Definitions, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.evidence import Evidence
from ridgepoint.report.words import counted, listed, whole
from ridgepoint.tabulate.clocks import clock_summary
from ridgepoint.tabulate.views import duration, factor, percent, scientific, significant

KERNEL, SHAPE = Column("kernel", "kernel"), Column("shape", "shape")
OUTCOMES = ("passed", "declined", "failed", "not_run")
PLACES_NAMED = 4
# From this size up, a ratio to cuBLAS should agree across rounds within this much.
STEADY_SIZE, STEADY_PCT = 2048, 1.0


def correctness(evidence: Evidence) -> Section:
    totals = evidence.checks.groupby("check", sort=False, as_index=False)[list(OUTCOMES)].sum()
    outcomes = [Column(outcome.replace("_", " "), outcome, whole) for outcome in OUTCOMES]
    blocks: list[Block] = [
        Paragraph("Every kernel is checked before it is timed. These are counts of cases; verify.txt has each one."),
        table(totals, Column("check", "check"), *outcomes),
    ]
    if len(hard := evidence.accuracy):
        blocks += [
            Heading("Accuracy on hard inputs"),
            Paragraph(
                "Error is ‖C − ref‖ / ‖ref‖ against float64. Worst is the largest |C − ref| / (|A|·|B|) of any "
                "element, and must not pass the limit. Each family shows the kernel and shape that came closest to it."
            ),
            table(_closest_to_limit(hard), *_ACCURACY),
            Appendix("Every hard input", "accuracy.csv", table(hard.assign(sides=_sides(hard)), *_ACCURACY)),
        ]
    return Section("Correctness", blocks)


def failures(evidence: Evidence) -> Section:
    rows = evidence.failures
    if rows.empty:
        return Section("Failures", [Paragraph("None: every kernel took every case and passed it.")])
    # `unverified` only echoes a fault that has a row of its own.
    explained = rows["kernel"].isin(rows.loc[~rows["status"].isin(["unverified", "declined"]), "kernel"])
    rows = rows[~(explained & (rows["status"] == "unverified"))]
    places = zip(rows["shape"], _sides(rows), rows["check"], strict=True)
    rows = rows.assign(place=[shape or sides or check for shape, sides, check in places])
    grouped = rows.groupby(["kernel", "status", "stage", "note"], sort=False)["place"].agg(_some).reset_index()
    declined = grouped["status"] == "declined"
    stage, place, reason = Column("stage", "stage"), Column("at", "place"), Column("reason", "note")
    blocks: list[Block] = [Paragraph("No kernel was wrong, crashed, hung or failed to build.")]
    if not declined.all():
        blocks = [
            Paragraph(
                "A kernel has no time where it failed, and is not timed afterwards. failures.csv lists every case."
            ),
            table(grouped[~declined], KERNEL, Column("outcome", "status"), stage, place, reason),
        ]
    if declined.any():
        blocks += [Heading("Declined"), table(grouped[declined], KERNEL, stage, place, reason)]
    return Section("Failures", blocks)


def steadiness(evidence: Evidence) -> Section:
    rows = evidence.medians
    rows = rows.assign(tflops=rows["gflops"] / 1000, flags=rows["flags"].str.replace(",", ", "))
    blocks: list[Block] = [
        Paragraph(" ".join(filter(None, [_sample_spread(rows), _round_spread(rows)]))),
        Paragraph(clock_summary(evidence.clocks)),
        Picture("clocks.png", "The SM clock, power and temperature over the timing"),
    ]
    flags = rows["flags"].str.split(", ").where(rows["flags"] != "").explode().dropna()
    flags = pd.concat([flags, pd.Series("above its roof", index=rows.index[rows["above_roof"].astype(bool)])])
    if len(flags):
        flagged = rows.loc[flags.index].assign(flag=flags.to_numpy())
        grouped = flagged.groupby(["flag", "kernel"], sort=False)["shape"].agg(_some).reset_index()
        blocks += [Heading("Flagged times"), table(grouped, Column("flag", "flag"), KERNEL, Column("at", "shape"))]
    return Section("Spread and throttling", [*blocks, Appendix("Every time", "bench_median.csv", table(rows, *_TIMES))])


def identity(evidence: Evidence) -> Section:
    run = evidence.run
    gpu, settings = run["gpu"], run["settings"]
    facts = {
        "run": run["name"],
        "date": run["date"],
        "GPU": f"{gpu['name']}, {gpu['arch']}, {gpu['memory_bytes'] / 2**30:.0f} GiB, {gpu['uuid']}",
        "host": f"{run['host']}, {run['os']}, boot {run['boot_id']}",
        "software": f"driver {run['driver']}, toolkit {run['toolkit']}, cuBLAS {run['cublas']}",
        "compiler flags": " ".join(run["compiler_flags"]),
        "timing": f"{counted(settings['rounds'], 'round')} of at most {counted(settings['samples'], 'sample')}",
        "sources": run["source_hash"],
        "binary": run["binary_hash"],
        "ridgepoint": run["ridgepoint"] + (f", commit {run['git_commit']}" if run["git_commit"] else ""),
    }
    return Section("This run", [Definitions(list(facts.items()))])


def _closest_to_limit(hard: pd.DataFrame) -> pd.DataFrame:
    """A failed case comes before any that passed."""
    closeness = (hard["worst"] / hard["limit"]).fillna(0).where(hard["status"] == "ok", float("inf"))
    return hard.assign(sides=_sides(hard)).loc[closeness.groupby(hard["inputs"], sort=False).idxmax()]


def _sample_spread(rows: pd.DataFrame) -> str:
    if (spreads := rows["spread_pct"].dropna()).empty:
        return "No time has more than one sample."
    widest = rows.loc[spreads.idxmax()]
    return (
        f"The interquartile range of a time's samples is typically {spreads.median():.2f}% of it, and at most "
        f"{percent(spreads.max())} ({widest['kernel']} at {widest['shape']})."
    )


def _round_spread(rows: pd.DataFrame) -> str:
    large = rows[(rows["stage"] == "timing") & (rows["m"] >= STEADY_SIZE)]
    if (spreads := large["ratio_spread_pct"].dropna()).empty:
        return ""
    loose = large.loc[spreads[spreads > STEADY_PCT].sort_values(ascending=False, kind="stable").index]
    start = f"At {STEADY_SIZE}³ and up, ratios to cuBLAS agree across rounds within"
    if loose.empty:
        return f"{start} {spreads.max():.2f}%."
    named = [f"{row['kernel']} at {row['shape']} ({percent(row['ratio_spread_pct'])})" for _, row in loose.iterrows()]
    return f"{start} {STEADY_PCT:g}%, except {_some(pd.Series(named))}."


def _sides(rows: pd.DataFrame) -> list[str]:
    return ["" if pd.isna(m) else f"{m:.0f}×{n:.0f}×{k:.0f}" for m, n, k in rows[["m", "n", "k"]].to_numpy()]


def _some(places: pd.Series) -> str:
    names = [name for name in places.unique() if name]
    rest = len(names) - PLACES_NAMED
    return listed([*names[:PLACES_NAMED], f"{rest} more"] if rest > 1 else names)


_ACCURACY = (
    *(Column("inputs", "inputs"), KERNEL, Column("M×N×K", "sides"), Column("outcome", "status")),
    *(Column("error", "error", scientific), Column("cuBLAS's error", "cublas_error", scientific)),
    *(Column("worst", "worst", scientific), Column("cuBLAS's worst", "cublas_worst", scientific)),
    Column("limit", "limit", scientific),
)
_TIMES = (
    *(KERNEL, SHAPE, Column("time", "ms", duration), Column("TFLOP/s", "tflops", significant)),
    *(Column("× cuBLAS", "vs_cublas", factor), Column("of roof", "pct_of_roof", percent)),
    *(Column("error", "error", scientific), Column("cuBLAS's error", "cublas_error", scientific)),
    *(Column("spread", "spread_pct", percent), Column("across rounds", "ratio_spread_pct", percent)),
    *(Column("path", "path"), Column("flags", "flags")),
)
