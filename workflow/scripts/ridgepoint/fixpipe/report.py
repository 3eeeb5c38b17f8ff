"""The text report."""

import pandas as pd

from ridgepoint.fixpipe.chart import text_chart
from ridgepoint.fixpipe.scenario import Scenario
from ridgepoint.fixpipe.study import Study, model_of
from ridgepoint.latency.model import KIB, format_bytes

FORMULA = [
    "bytes       = M * N * size",
    "peak        = parallel * size * dual    (bytes per cycle)",
    "cycles      = head + bytes / peak",
    "time (us)   = cycles / MHz",
    "GB/s        = bytes / time / 1000",
    "utilisation = measured GB/s / theoretical GB/s",
]
# Each column's two-line heading and its format.
FIGURES = {
    "bytes": ("", "bytes", ".15g"),
    "measured_cycles": ("cycles", "measured", ".2f"),
    "theory_cycles": ("cycles", "theory", ".2f"),
    "time_us": ("time (us)", "measured", ".6f"),
    "theory_time_us": ("time (us)", "theory", ".6f"),
    "measured_gbps": ("GB/s", "measured", ".3f"),
    "theory_gbps": ("GB/s", "theory", ".3f"),
    "utilisation_pct": ("utilisation", "(%)", ".2f"),
}
# A longer id pushes its own row aside instead of widening every row.
WIDEST_TEXT = 40


def text_report(study: Study) -> str:
    sections = {
        "Parameters": [f"{name:<14}{value}" for name, value in parameters(study.scenario).items()],
        "Formula": FORMULA,
        "Roofline": text_chart(study),
        "Tests": _table(study),
        f"Skipped rows: {len(study.skipped)}": [
            f"line {row.line}{row.test_id and f', test {row.test_id}'}: {row.reason}" for row in study.skipped
        ],
        f"Averages (unweighted; {len(study.tests)} used, {len(study.skipped)} skipped)": _averages(study),
        "Fit": _fit(study),
        "Warnings": study.warnings,
    }
    parts = [study.source.heading]
    parts += ["\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines]
    return "\n\n".join(parts) + "\n"


def parameters(scenario: Scenario) -> dict[str, str]:
    return {
        "parallel": f"{scenario.parallel} elements/cycle",
        "size": f"{scenario.size:g} B/element",
        "dual": f"{scenario.dual}",
        "head": f"{scenario.head:g} cycles",
        "clock": f"{scenario.mhz:g} MHz",
        "peak": f"{scenario.bytes_per_cycle:g} B/cycle, {scenario.peak_gbps:g} GB/s",
        "half of peak": f"at {format_bytes(model_of(scenario).half_peak_bytes)}",
    }


def shapes(tests: pd.DataFrame) -> list[str]:
    return [f"[{m},{k},{n}]" for m, k, n in tests[["m", "k", "n"]].to_numpy().tolist()]


def _table(study: Study) -> list[str]:
    tests = study.tests
    texts = {"test": tests["test_id"].tolist(), "[M,K,N]": shapes(tests)}
    headings, fields = [], []
    for heading, cells in texts.items():
        width = min(max(map(len, [heading, *cells])), WIDEST_TEXT)
        headings.append((" " * width, heading.ljust(width)))
        fields.append(f"%-{width}s")
    for name, (upper, lower, form) in FIGURES.items():
        width = max(len(upper), len(lower), len(format(tests[name].max(), form)))
        headings.append((upper.rjust(width), lower.rjust(width)))
        fields.append(f"%{width}{form}")
    layout = "  ".join(fields) + "%s"
    flags = ["  ! over 100%" if over else "" for over in tests["over_limit"].tolist()]
    rows = zip(*texts.values(), *(tests[name].tolist() for name in FIGURES), flags, strict=True)
    return [*map("  ".join, zip(*headings, strict=True)), *(layout % row for row in rows)]


def _averages(study: Study) -> list[str]:
    averages = study.averages()
    return [
        f"measured      {averages['avg_measured_gbps']:.3f} GB/s",
        f"theoretical   {averages['avg_theory_gbps']:.3f} GB/s",
        f"utilisation   {averages['avg_utilisation_pct']:.2f}%",
    ]


def _fit(study: Study) -> list[str]:
    if not (fit := study.fit):
        return []
    lines = [
        f"head          {fit.head_cycles.describe('cycles')}",
        f"peak          {fit.bytes_per_cycle.describe('bytes per cycle')}",
        f"              {fit.fitted.peak_gbps.describe('GB/s')}",
        f"half of peak  at {fit.fitted.half_peak_bytes.scaled(1 / KIB).describe('KiB')}",
        f"residual      {fit.fitted.residual_pct:.2f}% of time (RMS), at most {fit.fitted.worst_residual_pct:.2f}%",
    ]
    if fit.has_intervals:
        verdict = "contradicts" if fit.contradictions else "is consistent with"
        lines.append(f"The data {verdict} scenario {study.scenario.number}.")
    return lines
