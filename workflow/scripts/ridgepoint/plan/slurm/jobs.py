"""This folder's Slurm jobs. One goes on when its Snakemake is killed, and the folder is the job's until it ends."""

import re
import shutil
import subprocess
import time
from pathlib import Path

from ridgepoint.errors import RidgepointError
from ridgepoint.store.request import STATE

# Exists from before a submission until Slurm is known to hold no job of this folder.
SUBMITTED = STATE / "submitted"
LOGS = Path(".snakemake/slurm_logs")
LONGEST_PAUSE_S = 30
MESSAGE = re.compile(r"^(?:\S*slurmstepd\S*: )?(?:error:|warning:|✗).*", re.MULTILINE)


def live_jobs() -> list[str]:
    """This folder's queued and running jobs, known by where their output goes."""
    if not SUBMITTED.exists() or not shutil.which("squeue"):
        return []
    command = ["squeue", "--me", "--all", "--noheader", "--Format=JobID:0|,STDOUT:0"]
    listing = subprocess.run(command, capture_output=True, text=True)
    if listing.returncode:
        raise RidgepointError(
            f"a Slurm job from this folder may still be running, and squeue cannot tell ({listing.stderr.strip()}). "
            f"Try again, or delete {SUBMITTED} if the job has ended"
        )
    jobs = (line.partition("|") for line in listing.stdout.splitlines())
    return [job for job, _, output in jobs if Path(output).is_relative_to(LOGS.resolve())]


def wait_for_jobs() -> None:
    pause = 1
    while live_jobs():
        time.sleep(pause)
        pause = min(pause + 1, LONGEST_PAUSE_S)


def messages() -> list[str]:
    """The warnings and errors of this invocation's jobs, which the terminal would otherwise never show."""
    if not SUBMITTED.exists():
        return []
    logs = [log for log in sorted(LOGS.rglob("*.log")) if log.stat().st_mtime >= SUBMITTED.stat().st_mtime]
    found = {log: MESSAGE.findall(log.read_text(encoding="utf-8", errors="replace")) for log in logs}
    return [line for log, lines in found.items() if lines for line in (f"From {log}:", *lines)]
