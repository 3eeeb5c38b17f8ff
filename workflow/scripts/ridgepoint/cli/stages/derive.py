"""The SGEMM study's tables, figures and report, each derived from the files in a run's folder."""

import logging
from pathlib import Path

import typer

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def tables(folder: Path) -> None:
    from ridgepoint.tabulate.folder import write_tables

    written = write_tables(folder)
    medians, failures = written["bench_median"], written["failures"]
    log.info("Tabulated %d times. %d cases have none: see %s.", len(medians), len(failures), folder / "failures.csv")
    for row in medians[medians["above_roof"]].itertuples():
        log.warning(
            "warning: %s at %s is at %.1f%% of its roof; kept and flagged", row.kernel, row.shape, row.pct_of_roof
        )


@app.command()
def random_shapes_table(folder: Path) -> None:
    from ridgepoint.tabulate.random_shapes import write_random_shapes

    for line in write_random_shapes(folder):
        log.info(line)


@app.command()
def ladder_figure(folder: Path) -> None:
    from ridgepoint.draw.ladder import draw_ladder
    from ridgepoint.tabulate.folder import read_run, read_table

    draw_ladder(folder / "ladder.png", read_table(folder, "bench_median"), read_run(folder))


@app.command()
def shapes_figure(folder: Path) -> None:
    from ridgepoint.draw.shapes import draw_shapes
    from ridgepoint.tabulate.folder import read_run, read_table

    medians, shapes = read_table(folder, "bench_median"), read_table(folder, "shapes")
    draw_shapes(folder / "shapes.png", medians, shapes, read_run(folder))


@app.command()
def clocks_figure(folder: Path) -> None:
    from ridgepoint.draw.clocks import draw_clocks
    from ridgepoint.tabulate.folder import read_run, read_table

    run = read_run(folder)
    draw_clocks(folder / "clocks.png", read_table(folder, "clocks"), run)
    if run["throttling"]:
        log.warning("warning: %s See %s", run["throttling"], folder / "clocks.png")


@app.command()
def report(folder: Path) -> None:
    from ridgepoint.report.render import write_reports

    write_reports(folder)
