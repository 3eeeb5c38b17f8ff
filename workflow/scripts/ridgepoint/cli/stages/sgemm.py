"""The stages that build, measure and pack the SGEMM study."""

from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.core.files import write_json
from ridgepoint.errors import RidgepointError
from ridgepoint.store.request import PREFLIGHT, Request
from ridgepoint.store.run import current_run, require_current_run

app = typer.Typer()

Studies = Annotated[list[str] | None, typer.Argument()]


@app.command()
def preflight() -> None:
    from ridgepoint.measure.preflight import preflight

    request = Request.load()
    assert request.settings
    write_json(PREFLIGHT, preflight(request.settings, request.options))


@app.command()
def build() -> None:
    from ridgepoint.build.stage import build_results

    settings = Request.load().settings
    assert settings
    build_results(settings)


@app.command()
def open_run() -> None:
    from ridgepoint.plan.opening import open_run

    open_run(Request.load())


@app.command()
def measure(stage: str) -> None:
    from ridgepoint.plan.measuring import run_stage

    run_stage(stage, Request.load())


@app.command()
def profile(kernel: str) -> None:
    from ridgepoint.plan.measuring import run_profile

    run_profile(kernel, Request.load())


@app.command()
def show_run() -> None:
    from ridgepoint.plan.opening import import_archive
    from ridgepoint.plan.show import show

    request = Request.load()
    run = import_archive(Path(request.archive), request.origin) if request.archive else require_current_run()
    show(run, request.options)


@app.command()
def show_report(kernel: str) -> None:
    from ridgepoint.plan.show import show_report

    show_report(require_current_run(), kernel)


@app.command()
def pack(studies: Studies = None) -> None:
    from ridgepoint.plan.archive import pack

    pack(require_current_run(), studies or [])


@app.command()
def salvage(studies: Studies = None) -> None:
    """After a failure, pack the run that this invocation opened, if it got that far."""
    from ridgepoint.plan.archive import pack
    from ridgepoint.plan.summary import summary

    run = current_run()
    if run and run.source == Request.load().token:
        pack(run, studies or [])
        print(summary())


@app.command()
def verdict() -> None:
    """Fail if a kernel that was measured here failed its checks."""
    from ridgepoint.store.faults import failed_kernels

    run = require_current_run()
    if run.origin == "measured" and (failed := failed_kernels(run)):
        listed = "".join(f"\n  {name}: {why}" for name, why in failed.items())
        raise RidgepointError(f"the run is complete and packed, but these kernels failed and have no times:{listed}")


@app.command()
def record(target: Path) -> None:
    """Pack the current run as the bundled recording."""
    from ridgepoint.plan.archive import record

    record(require_current_run(), target)
