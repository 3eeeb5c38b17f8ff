"""The stages that build, measure, derive and pack a run."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.core.files import write_json
from ridgepoint.errors import RidgepointError
from ridgepoint.plan.stages import STAGES
from ridgepoint.store.request import Request
from ridgepoint.store.run import RESULTS, current_run, require_current_run

app = typer.Typer()

Studies = Annotated[list[str] | None, typer.Argument()]


@app.command()
def preflight(output: Path) -> None:
    request, found = Request.load(), {}
    if request.action == "measure" and request.settings:
        from ridgepoint.measure.preflight import preflight

        found = preflight(request.settings, request.options)
    write_json(output, found)


@app.command()
def build() -> None:
    request = Request.load()
    if request.action == "show":
        from ridgepoint.plan.opening import stored_run
        from ridgepoint.plan.show import show

        show(stored_run(request), STAGES["build"], request.options)
    elif request.settings:
        from ridgepoint.build.stage import build_results
        from ridgepoint.measure.rehearsal import rehearsing

        with rehearsing() if request.action == "measure" and request.needs_gpu("build") else nullcontext():
            build_results(request.settings)


@app.command()
def open_run() -> None:
    from ridgepoint.plan.opening import open_run

    open_run(Request.load())


@app.command()
def measure(stage: str, kernel: Annotated[str, typer.Argument()] = "") -> None:
    from ridgepoint.plan.measuring import complete

    complete(STAGES[stage], Request.load(), kernel)


@app.command()
def show_file(output: Path) -> None:
    from ridgepoint.plan.show import show_file

    show_file(require_current_run(), str(output.relative_to(RESULTS)))


@app.command()
def derive(stage: str, inputs: str, outputs: str) -> None:
    """Each list of files is one argument."""
    from ridgepoint.plan.deriving import derive

    derive(STAGES[stage], Request.load(), [*map(Path, inputs.split())], [*map(Path, outputs.split())])


@app.command()
def pack(studies: Studies = None) -> None:
    from ridgepoint.plan.archive import pack

    pack(require_current_run(), studies or [])


@app.command()
def salvage(studies: Studies = None) -> None:
    """After a failure, pack the run that this invocation opened, if it got that far."""
    from ridgepoint.plan.archive import pack
    from ridgepoint.report.summary import summary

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
