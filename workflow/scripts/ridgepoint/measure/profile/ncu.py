"""Running ncu, and saying why it could not."""

import subprocess
from pathlib import Path

from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.tools import find_tool, require_tool, tool_environment
from ridgepoint.measure.watched import Watched, run_watched
from ridgepoint.ncu.metrics import DURATION

TRIAL_TIMEOUT_S = 120
ABSENT = "ncu was not found. Put Nsight Compute on PATH, or add `--sdm conda`, which installs it"
NOT_PERMITTED = (
    "ncu may not read the GPU's counters (ERR_NVGPUCTRPERM). Being root does not help: a container needs "
    "`--cap-add=SYS_ADMIN`, or the host's driver the option NVreg_RestrictProfilingToAdminUsers=0"
)


class NoProfile(RidgepointError):
    pass


def command(*options: str | Path) -> list[str | Path]:
    return [
        require_tool("ncu"),
        *("--clock-control", "none"),  # some versions lock the clocks by default, and they are not ours to change
        *("--target-processes", "application-only", "--apply-rules", "no"),
        *("--csv", "--page", "raw", "--print-units", "base"),
        *options,
    ]


def range_name(number: int) -> str:
    """Of the NVTX range around the launches of one candidate, of several that share a profile."""
    return f"ridgepoint_candidate_{number}_"


def table(watched: Watched) -> str:
    """The CSV among ncu's messages; empty if no launch was profiled, which its exit status would not tell."""
    rows = [line for line in watched.output.splitlines() if line.startswith('"')]
    return "".join(f"{row}\n" for row in rows) if watched.finished and len(rows) > 2 else ""


def why_not(watched: Watched) -> str:
    return NOT_PERMITTED if "ERR_NVGPUCTRPERM" in watched.output else f"ncu gave no profile: {watched.last_words()}"


def export(report: Path, launches: range | None, target: Path) -> None:
    """Keep only these launches of a report, or all. An old ncu cannot filter one."""
    if launches is None and report.exists():
        report.replace(target)
    elif launches:
        chosen = ("--launch-skip", str(launches.start), "--launch-count", str(len(launches)))
        command: list[str | Path] = [require_tool("ncu"), "--import", report, *chosen, "--export", target]
        subprocess.run(command, capture_output=True, env=tool_environment(), check=False)
    if not target.exists():
        raise NoProfile("ncu wrote no report")


def refusal() -> str:
    """Profile one tiny kernel for real. Empty if that worked."""
    if not find_tool("ncu"):
        return ABSENT
    watched = run_watched(command("--metrics", DURATION), "smoke", timeout=TRIAL_TIMEOUT_S)
    return "" if table(watched) else why_not(watched)
