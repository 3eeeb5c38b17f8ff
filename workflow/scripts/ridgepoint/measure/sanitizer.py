"""compute-sanitizer's racecheck and memcheck."""

import re
from pathlib import Path

from ridgepoint.gpu.tools import find_tool
from ridgepoint.measure.cases import Case
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.watched import run_watched

CHECKS = ("racecheck", "memcheck")
ABSENT = "compute-sanitizer was not found; it comes with the CUDA toolkit, and in conda-forge's cuda-sanitizer-api"
ALWAYS = [Case(67, 132, 100), Case(5, 131, 67, beta=1.0)]
FOR_NEW_PATHS = [
    Case(1, 516, 1028),
    Case(32, 516, 516),
    Case(517, 3, 261),
    Case(300, 388, 260),
    Case(2052, 2052, 132),
    Case(1301, 2051, 19),
]
TIMEOUT_S = 300

Verdict = dict[str, str]


def sanitize(check: str, binary: Path, contenders: list[Contender]) -> dict[str, Verdict]:
    """A status and a note for each contender. They share one process unless it finds something."""
    tool = find_tool("compute-sanitizer")
    if tool is None:
        return {contender.name: {"status": "unavailable", "note": ABSENT} for contender in contenders}
    # A refused launch is the launcher's to report, and libraries probe for features by failing calls.
    command: list[str | Path] = [tool, "--tool", check, "--report-api-errors", "no", "--print-limit", "5"]
    return _bisect(command, binary, contenders) if contenders else {}


def _bisect(command: list[str | Path], binary: Path, contenders: list[Contender]) -> dict[str, Verdict]:
    watched = run_watched(command, "sanitize", binary, contenders, ALWAYS, FOR_NEW_PATHS, timeout=TIMEOUT_S)
    verdict = judge(watched.output, watched.finished) or {"status": "unavailable", "note": watched.last_words()}
    if verdict["status"] == "wrong" and len(contenders) > 1:
        half = len(contenders) // 2
        return _bisect(command, binary, contenders[:half]) | _bisect(command, binary, contenders[half:])
    return dict.fromkeys((contender.name for contender in contenders), verdict)


def judge(output: str, finished: bool) -> Verdict | None:
    """None if the sanitizer itself could not do its work, which says nothing about the kernel."""
    if finding := re.search(
        r"^=+ ((?:Invalid|Misaligned|Error: Race|Warning: Race).*(?:\n=+  +.*){0,3})", output, re.M
    ):
        return {"status": "wrong", "note": " ".join(re.sub(r"(?m)^=+", "", finding[1]).split())}
    clean = re.search(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards", output)
    return {"status": "ok"} if clean and finished else None
