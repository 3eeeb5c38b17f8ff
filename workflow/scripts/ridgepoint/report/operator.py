"""The report of one torch operator."""

from collections.abc import Mapping

import pandas as pd

from ridgepoint.report.content import (
    Block,
    Cards,
    Column,
    Definitions,
    Heading,
    Paragraph,
    Report,
    Section,
    table,
)
from ridgepoint.report.sections import limits, operators
from ridgepoint.report.words import whole
from ridgepoint.sass.counts import COLUMNS as OPCODES
from ridgepoint.tabulate.evidence import RunFacts
from ridgepoint.tabulate.views import clipped

LONGEST_FUNCTION = 48
RECORDING = "This is the bundled recording of a real run. Nothing was measured on this machine."
SASS_NOTE = (
    "Static counts of each GPU function that ran under the profiler, a library's included. Compare ratios inside a "
    "function, not totals. The prof_*.sass files hold the code."
)


def compose_operator(
    name: str,
    rows: pd.DataFrame,
    profiles: pd.DataFrame,
    sass: pd.DataFrame,
    run: RunFacts,
    libraries: Mapping[str, str],
) -> Report:
    warnings = [RECORDING] * run.recording + run.warnings
    facts = [("run", run.name), ("GPU", run.gpu.name), ("driver", run.driver), *libraries.items()]
    return Report(
        title=f"{name} on {run.gpu.name}",
        subtitle=run.caption,
        answer=operators.findings(rows),
        notices=[Paragraph(warning) for warning in warnings],
        sections=[
            Section("Times and verdicts", [Paragraph(operators.METHOD), *operators.results(rows, "roofline.png")]),
            Section("What limits each candidate", _diagnoses(profiles)),
            Section("Instructions", _instructions(sass)),
            Section("The run", [Definitions(facts)]),
        ],
    )


def _diagnoses(profiles: pd.DataFrame) -> list[Block]:
    lacking = profiles[profiles["status"] != "ok"].groupby("reason", sort=False)["kernel"]
    blocks: list[Block] = [Paragraph(f"No profile of {', '.join(kernels)}: {reason}") for reason, kernels in lacking]
    if len(found := profiles[profiles["status"] == "ok"]):
        found = found.assign(place=found["metrics_shape"])
        blocks.append(Cards([limits.card(profile["kernel"], profile) for _, profile in found.iterrows()]))
        blocks += [Heading("Counters"), table(found, *limits.COUNTERS), Paragraph(limits.COUNTERS_NOTE)]
    return blocks


def _instructions(sass: pd.DataFrame) -> list[Block]:
    if sass.empty:
        return []
    rows = sass.assign(function=[clipped(name, LONGEST_FUNCTION) for name in sass["function"]])
    counts = [Column(opcode, opcode, whole) for opcode in (*OPCODES, "TOTAL") if rows[opcode].any()]
    return [table(rows, Column("candidate", "kernel"), *counts, Column("function", "function")), Paragraph(SASS_NOTE)]
