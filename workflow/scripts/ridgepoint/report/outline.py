"""The SGEMM report's parts, in order."""

from ridgepoint.report import answer, trust
from ridgepoint.report.content import Report
from ridgepoint.report.sections import (
    checks,
    copies,
    failures,
    gaps,
    headline,
    identity,
    inputs,
    ladder,
    limits,
    model,
    operators,
    questions,
    shapes,
    spread,
    sustained,
    sweeps,
)
from ridgepoint.tabulate.evidence import Evidence

SECTIONS = (
    failures.section,
    headline.section,
    ladder.section,
    limits.section,
    shapes.section,
    inputs.section,
    model.section,
    sustained.section,
    operators.section,
    questions.section,
    sweeps.section,
    checks.section,
    spread.section,
    copies.section,
    gaps.section,
    identity.section,
)


def compose(evidence: Evidence) -> Report:
    return Report(
        title=f"SGEMM on {evidence.run.gpu.name}",
        subtitle=evidence.run.caption,
        answer=answer.findings(evidence),
        notices=trust.notices(evidence),
        sections=[section(evidence) for section in SECTIONS],
    )
