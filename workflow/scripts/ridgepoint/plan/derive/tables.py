"""The stages that write tables and text."""

import logging

import pandas as pd

from ridgepoint.core.files import read_json, write_text
from ridgepoint.core.tables import write_csv
from ridgepoint.models.study import Study
from ridgepoint.ncu.table import ncu_table
from ridgepoint.plan.job import Job
from ridgepoint.sass.table import sass_text
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.folder import write_tables
from ridgepoint.tabulate.inputs import inputs_tables
from ridgepoint.tabulate.measurements import read_records
from ridgepoint.tabulate.model import model_table
from ridgepoint.tabulate.model_shapes import shape_table
from ridgepoint.tabulate.random_shapes import write_random_shapes
from ridgepoint.tabulate.sustained import sustained_table

log = logging.getLogger(__name__)


def sass(job: Job) -> None:
    text, target = sass_text(job.inputs["sass_raw.txt"].parent), job.outputs["sass.txt"]
    write_text(target, text)
    if failed := text.count("\n  FAIL  "):
        log.warning("warning: %s marks %d of its verdicts FAIL", target, failed)


def timings(job: Job) -> None:
    written = write_tables(job.inputs["timing.txt"].parent)
    medians, failures = written["bench_median"], written["failures"]
    log.info(
        "Tabulated %d times. %d cases have none: see %s.", len(medians), len(failures), job.outputs["failures.csv"]
    )
    for row in medians[medians["above_roof"]].itertuples():
        log.warning(
            "warning: %s at %s is at %.1f%% of its roof; kept and flagged", row.kernel, row.shape, row.pct_of_roof
        )


def inputs(job: Job) -> None:
    write(job, **inputs_tables(job.inputs["inputs.txt"], read_json(job.inputs["ceilings.json"])))


def random_shapes(job: Job) -> None:
    for line in write_random_shapes(job.inputs["random_shapes.txt"].parent):
        log.info(line)


def counters(job: Job) -> None:
    rows = ncu_table(job.inputs.values())
    write(job, ncu=rows)
    log.info("%d of %d kernels have a profile.", (rows["status"] == "ok").sum(), len(rows))


def model(job: Job) -> None:
    study = Study.of(read_json(job.inputs["run.json"])["settings"]["model"])
    ceilings = read_json(job.inputs["ceilings.json"])
    shapes = shape_table(study, read_records(job.inputs["model.txt"]), ceilings)
    write(job, model_shapes=shapes, model=model_table(study, shapes, ceilings))


def sustained(job: Job) -> None:
    write(job, sustained=sustained_table(read_records(job.inputs["sustained.txt"]), Evidence(job.inputs).medians))


def write(job: Job, **tables: pd.DataFrame) -> None:
    """Those that the rule names. A job for a figure in another format names none."""
    for name, table in tables.items():
        if path := job.outputs.get(f"{name}.csv"):
            write_csv(path, table)
