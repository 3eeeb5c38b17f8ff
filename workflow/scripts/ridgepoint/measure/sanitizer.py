"""compute-sanitizer's racecheck and memcheck."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.gpu.tools import find_tool
from ridgepoint.measure.outcome import Outcome
from ridgepoint.measure.watched import run_watched
from ridgepoint.ops.operator import Candidate, Case, Operator

CHECKS = ("racecheck", "memcheck")
ABSENT = "compute-sanitizer was not found; it comes with the CUDA toolkit, and in conda-forge's cuda-sanitizer-api"
TIMEOUT_S = 300
# racecheck works on the host, with a thread for each block. Small products leave cores idle, so several processes run
# at once; but each takes nearly 2 GB.
MOST_PROCESSES, CORES_PER_PROCESS = 4, 2
FINDING = re.compile(
    r"^=+ ((?:(?:Error|Warning): +(?:\(Warp Level Programming\) +)?)?"
    r"(?:(?:Potential )?invalid|Misaligned|Race reported|Potential \w+ hazard"
    r"|Stack overflow|Out-of-range|Illegal instruction)"
    r".*(?:\n=+  +.*){0,3})",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Sanitizer:
    operator: Operator
    binary: Path
    always: Sequence[Case]
    for_new_paths: Sequence[Case] = ()  # a sanitizer is slow, so these run only if they take a path not yet seen
    shares_card: bool = True  # or else it admits one process at a time

    def outcomes(self, wanted: Mapping[str, Sequence[Candidate]]) -> dict[tuple[str, str], Outcome]:
        """By check and name, for the candidates that each check wants."""
        with ThreadPoolExecutor(len(CHECKS) if self.shares_card else 1) as pool:
            found = zip(wanted, pool.map(self._check, wanted, wanted.values()), strict=True)
            return {(check, name): outcome for check, outcomes in found for name, outcome in outcomes.items()}

    def _check(self, check: str, candidates: Sequence[Candidate]) -> dict[str, Outcome]:
        cores = len(os.sched_getaffinity(0)) if check == "racecheck" and self.shares_card else 0
        return self._bisect(check, candidates, max(1, min(MOST_PROCESSES, cores // CORES_PER_PROCESS)))

    def _bisect(self, check: str, candidates: Sequence[Candidate], processes: int = 1) -> dict[str, Outcome]:
        """They share the processes, unless one of those finds something."""
        if not (processes := min(processes, len(candidates))):
            return {}
        with tempfile.TemporaryDirectory(prefix="ridgepoint-") as claims, ThreadPoolExecutor(processes) as pool:
            found = list(pool.map(lambda _: self._run(check, candidates, Path(claims)), range(processes)))
            outcome = max(found, key=lambda each: ("ok", "unavailable", "wrong").index(each.status))
            if len(candidates) == 1 or outcome.ok or (outcome.status == "unavailable" and processes == 1):
                return {candidate.name: outcome for candidate in candidates}
            parts = max(2, processes)
            groups = pool.map(lambda first: self._bisect(check, candidates[first::parts]), range(parts))
            return {name: outcome for group in groups for name, outcome in group.items()}

    def _run(self, check: str, candidates: Sequence[Candidate], claims: Path) -> Outcome:
        if not (tool := find_tool("compute-sanitizer")):
            return Outcome("unavailable", ABSENT)
        # A refused launch is the launcher's to report, and libraries probe for features by failing calls.
        command: list[str | Path] = [tool, "--tool", check, "--report-api-errors", "no", "--print-limit", "5"]
        job = (self.operator, self.binary, candidates, self.always, self.for_new_paths, claims)
        watched = run_watched(command, "sanitize", *job, timeout=TIMEOUT_S)
        return judge(watched.output, watched.finished) or Outcome("unavailable", watched.last_words())


def judge(output: str, finished: bool) -> Outcome | None:
    """None if the sanitizer itself could not do its work, which says nothing about the kernel."""
    if finding := FINDING.search(output):
        return Outcome("wrong", " ".join(re.sub(r"(?m)^=+", "", finding[1]).split()))
    clean = re.search(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards", output)
    return Outcome() if clean and finished else None
