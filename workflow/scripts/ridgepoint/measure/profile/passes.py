"""One start of ncu for several candidates, and which of its launches are whose."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.measure.profile import ncu
from ridgepoint.measure.profile.ncu import NoProfile
from ridgepoint.measure.watched import run_watched
from ridgepoint.ops.operator import Case, Operator, Work

SEPARATOR = "between_launches"  # the GPU function of the `nothing` probe


@dataclass(frozen=True)
class Profiled:
    case: Case
    work: Work
    launches: range  # in the report
    table: str

    def fields(self, title: str) -> dict[str, object]:
        """For a profile's record. A product's shape is its M, N and K."""
        shape = [self.case.fields[side] for side in "mnk"] if "m" in self.case.fields else str(self.case)
        return {f"{title}_shape": shape, f"{title}_flops": self.work.flops, f"{title}_csv": self.table}


def profile_pass(
    operator: Operator,
    binary: Path,
    wanted: Mapping[str, Sequence[Case]],
    options: list[str],
    report: Path,
    timeout: float,
) -> dict[str, Profiled | str]:
    """For each candidate its launches, or its reason for declining every case."""
    candidates = {candidate.name: candidate for candidate in operator.candidates}
    command = ncu.command("--profile-from-start", "off", *options, "--export", report)
    job = [(candidates[name], cases) for name, cases in wanted.items()]
    watched = run_watched(command, "profile", operator, binary, job, timeout=timeout)
    answers = dict(zip(wanted, watched.value, strict=True)) if watched.finished else {}
    taken = {name: wanted[name][answer] for name, answer in answers.items() if isinstance(answer, int)}
    if watched.finished and not taken:
        return answers
    lines = ncu.table(watched).splitlines(keepends=True)
    header, rows = lines[:2], lines[2:]
    if not rows:
        raise NoProfile(ncu.why_not(watched))
    column = next(csv.reader(header)).index("Kernel Name")
    gaps = [index for index, row in enumerate(csv.reader(rows)) if row[column].startswith(SEPARATOR)]
    spans = [range(start + 1, stop) for start, stop in zip([-1, *gaps], [*gaps, len(rows)], strict=True)]
    if len(spans) != len(taken) or not all(spans):
        raise NoProfile("ncu did not see a launch of every kernel")
    for (name, case), span in zip(taken.items(), spans, strict=True):
        answers[name] = Profiled(case, operator.work(case), span, "".join(header + rows[span.start : span.stop]))
    return answers
