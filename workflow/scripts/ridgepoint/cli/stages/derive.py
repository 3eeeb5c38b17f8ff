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
