"""The tables and the figure that come from the disassembly and the profiles."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.core.files import read_json, write_text

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def sass_table(folder: Path) -> None:
    from ridgepoint.sass.table import sass_text

    text = sass_text(folder)
    write_text(folder / "sass.txt", text)
    if failed := text.count("\n  FAIL  "):
        log.warning("warning: %s marks %d of its verdicts FAIL", folder / "sass.txt", failed)


@app.command()
def ncu_table(folder: Path, kernels: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    from ridgepoint.core.tables import write_csv
    from ridgepoint.ncu import table

    rows = table.ncu_table(folder / f"prof_{kernel}.json" for kernel in kernels or [])
    write_csv(folder / "ncu.csv", rows)
    log.info("%d of %d kernels have a profile.", (rows["status"] == "ok").sum(), len(rows))


@app.command()
def roofline_figure(folder: Path) -> None:
    from ridgepoint.draw.roofline import draw_roofline
    from ridgepoint.tabulate.folder import read_run, read_table

    profiles, medians = read_table(folder, "ncu"), read_table(folder, "bench_median")
    ceilings, run = read_json(folder / "ceilings.json"), read_run(folder)
    for warning in draw_roofline(folder / "roofline.png", profiles, medians, ceilings, run):
        log.warning("warning: %s", warning)
