"""The steps of the collectives study."""

import json
import os
import signal
import sys
from pathlib import Path

import typer

from ridgepoint.collectives.settings import Settings

app = typer.Typer()


def _settings(text: str) -> Settings:
    # As an exception, a termination also takes the running launch down.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    return Settings(**json.loads(text))


@app.command("collectives-plugin")
def plugin(target: Path) -> None:
    from ridgepoint.collectives.build import build_plugin

    build_plugin(target)


@app.command("collectives-measure")
def measure(mode: str, settings_json: str) -> None:
    from ridgepoint.collectives import study

    settings = _settings(settings_json)
    steps = {
        "measure": study.measure,
        "logs": study.take_logs,
        "archive": study.take_archive,
        "recording": study.replay,
    }
    steps[mode](settings)
    if mode == "measure" and "SLURM_JOB_ID" in os.environ and not settings.source_tree:
        from ridgepoint.collectives.analyse import analyse
        from ridgepoint.collectives.confirm import confirm

        # While the nodes are ours. The rules that follow then find their launches done.
        analyse(settings)
        confirm(settings)


@app.command("collectives-decide")
def decide(settings_json: str) -> None:
    from ridgepoint.collectives.analyse import analyse

    analyse(_settings(settings_json))


@app.command("collectives-build")
def build(settings_json: str) -> None:
    from ridgepoint.collectives.build import rebuild
    from ridgepoint.collectives.paths import QZ
    from ridgepoint.collectives.rules import read_qz

    rebuild(_settings(settings_json), read_qz(QZ))


@app.command("collectives-confirm")
def confirm(settings_json: str, launch: bool = True) -> None:
    from ridgepoint.collectives.confirm import confirm

    confirm(_settings(settings_json), launch)


@app.command("collectives-apply")
def apply(settings_json: str, patch: bool = False) -> None:
    from ridgepoint.collectives.apply import apply

    apply(_settings(settings_json), patch)


@app.command("collectives-report")
def report() -> None:
    from ridgepoint.collectives.report import report

    report()
