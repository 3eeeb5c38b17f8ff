"""One start of ncu for several candidates, and which of its launches are whose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.measure.profile import ncu
from ridgepoint.measure.profile.ncu import NoProfile
from ridgepoint.measure.watched import run_watched
from ridgepoint.ops.operator import Case, Operator, Work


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
    command = ncu.command("--profile-from-start", "off", "--nvtx", *options, "--export", report)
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
    for number, name in enumerate(wanted):
        if case := taken.get(name):
            own = [index for index, row in enumerate(rows) if len(taken) == 1 or ncu.range_name(number) in row]
            if not own:
                raise NoProfile("ncu did not see a launch of every kernel")
            span = range(own[0], own[-1] + 1)
            answers[name] = Profiled(case, operator.work(case), span, "".join(header + rows[span.start : span.stop]))
    return answers
