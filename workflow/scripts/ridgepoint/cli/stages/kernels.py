"""The jobs that build, measure, derive and pack a run."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer

from ridgepoint.core import job_server
from ridgepoint.store.request import Request
from ridgepoint.store.run import current_run, require_current_run

app = typer.Typer()


@app.command()
def job(work: str, files: list[str]) -> None:
    """Call `work`, a "module:function" of the package. `files` are the rule's inputs, `to`, and its outputs."""
    from ridgepoint.plan.job import run_job

    paths, split = list(map(Path, files)), files.index("to")
    run_job(work, paths[:split], paths[split + 1 :])


@app.command()
def serve(descriptor: int) -> None:
    """Fork the workflow's `job` commands, each once its work is imported."""
    from ridgepoint.cli import main

    job_server.serve(descriptor, lambda argv: resolve_name(f"ridgepoint.{argv[argv.index('job') + 1]}"), main)


@app.command()
def salvage(manifest: Path, archive: Path, studies: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """After a failure, pack the run that this invocation opened, if it got that far."""
    from ridgepoint.plan.archive import write_archive
    from ridgepoint.report.summary import summary

    run = current_run()
    if run and run.source == Request.load().token:
        write_archive(run, studies or [], manifest, archive)
        print(summary())


@app.command()
def record(target: Path) -> None:
    """Pack the current run as the bundled recording."""
    from ridgepoint.plan.archive import record

    record(require_current_run(), target)
