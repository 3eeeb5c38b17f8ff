"""Questions about inference shapes. One that the run's own times cannot answer is left out."""

from collections.abc import Callable

import pandas as pd

from ridgepoint.report.content import Block, Column, Heading, Paragraph, Section, table
from ridgepoint.report.words import counted, listed
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import best_names, duration, factor, significant, wall_name

# Figures that differ by less than this count as the same.
TOLERANCE = 0.05
REGISTER_RUNGS = ["k4", "k5", "k6"]
KERNEL = Column("kernel", "label")

# From the two shapes' rows of shapes.csv, and a figure for each kernel that was timed at both.
Answer = Callable[[pd.DataFrame, pd.DataFrame], list[Block]]


def section(evidence: Evidence) -> Section:
    asked: list[tuple[str, Answer, str, list[str]]] = [
        ("Is prefill as fast as the square?", _prefill, "gflops", ["square", "prefill"]),
        ("Does the gap between k4, k5 and k6 shrink at decode-b32?", _gap, "ms", ["square", "decode-b32"]),
        ("Do batch 1 and batch 32 take the same time?", _batches, "ms", ["decode-b1", "decode-b32"]),
    ]
    shapes = evidence.table("shapes")
    shapes = shapes.assign(best=best_names(shapes, evidence.medians)).set_index("shape")
    blocks: list[Block] = []
    for question, answer, field, names in asked:
        figures = evidence.by_shape("shapes", field).reindex(columns=names).dropna()
        if len(figures) and (found := answer(shapes.loc[names], figures)):
            blocks += [Heading(question), *found]
    return Section("Questions about inference", blocks)


def _prefill(shapes: pd.DataFrame, gflops: pd.DataFrame) -> list[Block]:
    ratios = gflops["prefill"] / gflops["square"]
    slower = ratios[ratios < 1 - TOLERANCE]
    verdict = "Yes." if slower.empty else "No." if len(slower) == len(ratios) else "Not for every kernel."
    text = f"At prefill, kernels reach {_span(ratios)} their rate at the square."
    if 0 < len(slower) < len(ratios):
        text += f" More than {TOLERANCE:.0%} slower there: {_each(slower)}."
    walls = [
        f"{name} has {row['intensity']:,.1f} FLOP per byte and its best kernel is {wall_name(row['best_wall'])}-bound"
        for name, row in shapes.iterrows()
    ]
    rows = (gflops / 1000).assign(ratio=ratios).reset_index()
    rates = [Column(f"{name}, TFLOP/s", name, significant) for name in gflops]
    return [
        Paragraph(f"{text} Here {'; '.join(walls)}.", lead=verdict),
        table(rows, KERNEL, *rates, Column("prefill / square", "ratio", factor)),
    ]


def _gap(shapes: pd.DataFrame, times: pd.DataFrame) -> list[Block]:
    times = times[times.index.isin(REGISTER_RUNGS)]
    if len(times) < 2:
        return []
    gaps = times.max() / times.min()
    change = gaps["decode-b32"] / gaps["square"]
    verdict = "Yes." if change < 1 - TOLERANCE else "No, it widens." if change > 1 + TOLERANCE else "No, it stays."
    spans = [
        f"at {name} {times[name].idxmax()} takes {factor(gaps[name])} the time of {times[name].idxmin()}"
        for name in times
    ]
    decode = shapes.loc["decode-b32"]
    text = (
        f"From slowest to fastest of {listed(list(times.index))}: {'; '.join(spans)}. On the FP32 FMAs that "
        f"they use, decode-b32 is {wall_name(decode['wall'])}-bound, with a floor of {duration(decode['floor_ms'])}; "
        f"the fastest of them takes {factor(times['decode-b32'].min() / decode['floor_ms'])} that."
    )
    columns = [Column(name, name, duration) for name in times]
    return [Paragraph(text, lead=verdict), table(times.reset_index(), KERNEL, *columns)]


def _batches(shapes: pd.DataFrame, times: pd.DataFrame) -> list[Block]:
    ratios = times["decode-b32"] / times["decode-b1"]
    same = ratios[(ratios - 1).abs() <= TOLERANCE]
    verdict = "Yes." if len(same) == len(ratios) else "No." if same.empty else "Only for some kernels."
    best = [
        f"At {name}, {row['best']} is fastest with {duration(row['best_ms'])}, over a {wall_name(row['best_wall'])} "
        f"floor of {duration(row['best_floor_ms'])}."
        for name, row in shapes.dropna(subset="best_floor_ms").iterrows()
    ]
    text = " ".join(
        [f"Over {counted(len(ratios), 'kernel')}, batch 32 takes {_span(ratios)} the time of batch 1.", *best]
    )
    if 0 < len(same) < len(ratios):
        text += f" The two are within {TOLERANCE:.0%} for {listed(list(same.index))}."
    columns = [Column(name, name, duration) for name in times]
    rows = times.assign(ratio=ratios).reset_index()
    return [Paragraph(text, lead=verdict), table(rows, KERNEL, *columns, Column("b32 / b1", "ratio", factor))]


def _span(ratios: pd.Series) -> str:
    return " to ".join(dict.fromkeys([factor(ratios.min()), factor(ratios.max())]))


def _each(ratios: pd.Series) -> str:
    return listed([f"{kernel} ({factor(ratio)})" for kernel, ratio in ratios.items()])
