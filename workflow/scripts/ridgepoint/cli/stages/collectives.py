"""The steps of the collectives study. `job` holds the settings, and the files that the rule names."""

import os
import pkgutil
import signal
import sys
from pathlib import Path

from ridgepoint.collectives.study_files import Files

STEPS = {
    "measure": "steps.baseline:measure",
    "logs": "steps.adopt:take_logs",
    "archive": "steps.adopt:take_archive",
    "recording": "steps.adopt:replay",
    "plugin": "cluster.library_build:make_plugin",
    "decide": "steps.analyse:analyse",
    "build": "cluster.library_build:build_candidate",
    "confirm": "steps.confirm:confirm",
    "apply": "steps.apply:apply",
    "report": "present.study_report:report",
}


def step(name: str, job: str) -> None:
    from ridgepoint.collectives.wiring import StepCall  # every job would pay for its schema library

    # As an exception, a termination also takes the running launch down.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    call = StepCall.from_json(job)
    if name == "keep" or (name in ("build", "confirm") and call.mode != "measure"):
        return
    files = Files(**{key: Path(path) for key, path in call.files.items()})
    # While the nodes are ours. The rules that follow then find their launches done.
    at_once = name == "measure" and "SLURM_JOB_ID" in os.environ and not call.settings.source_tree
    for key in [name, *(["decide", "confirm"] if at_once else [])]:
        options = [call.may_launch] if name == "confirm" else []
        pkgutil.resolve_name(f"ridgepoint.collectives.{STEPS[key]}")(call.settings, files, *options)
