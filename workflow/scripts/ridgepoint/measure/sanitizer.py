"""compute-sanitizer's racecheck and memcheck."""

import itertools
import os
import re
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
# racecheck does its work on the host, so several processes share the card well.
MOST_PROCESSES, CORES_PER_PROCESS = 8, 2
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

    def outcomes(self, wanted: Mapping[str, Sequence[Candidate]]) -> dict[tuple[str, str], Outcome]:
        """By check and name, for the candidates that each check wants."""
        processes = max(1, min(MOST_PROCESSES, len(os.sched_getaffinity(0)) // CORES_PER_PROCESS))
        shares = max(1, processes * 3 // 4)
        jobs = [
            (check, group)
            for check, candidates in wanted.items()
            for count in [shares if check == "racecheck" else max(1, processes - shares)]
            for first in range(count)
            if (group := candidates[first::count])
        ]
        with ThreadPoolExecutor(processes) as pool:
            results = list(pool.map(lambda job: self._bisect(*job), jobs))
        if processes > 1 and any(outcome.ok for result in results for outcome in result.values()):
            # A card in exclusive mode admits one process at a time.
            crowded = [any(outcome.status == "unavailable" for outcome in result.values()) for result in results]
            results += [self._bisect(*job) for job in itertools.compress(jobs, crowded)]
        return {key: outcome for result in results for key, outcome in result.items()}

    def _bisect(self, check: str, candidates: Sequence[Candidate]) -> dict[tuple[str, str], Outcome]:
        """They share one process unless it finds something."""
        outcome = Outcome("unavailable", ABSENT)
        if tool := find_tool("compute-sanitizer"):
            # A refused launch is the launcher's to report, and libraries probe for features by failing calls.
            command: list[str | Path] = [tool, "--tool", check, "--report-api-errors", "no", "--print-limit", "5"]
            job = (self.operator, self.binary, candidates, self.always, self.for_new_paths)
            watched = run_watched(command, "sanitize", *job, timeout=TIMEOUT_S)
            outcome = judge(watched.output, watched.finished) or Outcome("unavailable", watched.last_words())
        if outcome.status == "wrong" and (half := len(candidates) // 2):
            return self._bisect(check, candidates[:half]) | self._bisect(check, candidates[half:])
        return {(check, candidate.name): outcome for candidate in candidates}


def judge(output: str, finished: bool) -> Outcome | None:
    """None if the sanitizer itself could not do its work, which says nothing about the kernel."""
    if finding := FINDING.search(output):
        return Outcome("wrong", " ".join(re.sub(r"(?m)^=+", "", finding[1]).split()))
    clean = re.search(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards", output)
    return Outcome() if clean and finished else None
