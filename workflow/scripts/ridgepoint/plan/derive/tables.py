"""The stages that write tables and text."""

import logging

from ridgepoint.core.files import write_text
from ridgepoint.ncu.table import ncu_table
from ridgepoint.plan.derive.job import Job
from ridgepoint.sass.table import sass_text
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.folder import write_tables
from ridgepoint.tabulate.inputs import inputs_tables
from ridgepoint.tabulate.random_shapes import write_random_shapes

log = logging.getLogger(__name__)


def sass(job: Job) -> None:
    text, target = sass_text(job.folder), job.outputs["sass.txt"]
    write_text(target, text)
    if failed := text.count("\n  FAIL  "):
        log.warning("warning: %s marks %d of its verdicts FAIL", target, failed)


def timings(job: Job) -> None:
    written = write_tables(job.folder)
    medians, failures = written["bench_median"], written["failures"]
    log.info(
        "Tabulated %d times. %d cases have none: see %s.", len(medians), len(failures), job.outputs["failures.csv"]
    )
    for row in medians[medians["above_roof"]].itertuples():
        log.warning(
            "warning: %s at %s is at %.1f%% of its roof; kept and flagged", row.kernel, row.shape, row.pct_of_roof
        )


def inputs(job: Job) -> None:
    for name, table in inputs_tables(job.inputs["inputs.txt"], job.json("ceilings.json")).items():
        job.write_table(f"{name}.csv", table)


def random_shapes(job: Job) -> None:
    for line in write_random_shapes(job.folder):
        log.info(line)


def counters(job: Job) -> None:
    rows = ncu_table(job.inputs.values())
    job.write_table("ncu.csv", rows)
    log.info("%d of %d kernels have a profile.", (rows["status"] == "ok").sum(), len(rows))


def report(job: Job) -> None:
    # The report brings matplotlib, which the tables need not wait for.
    from ridgepoint.report.outline import compose
    from ridgepoint.report.render import write_report

    write_report(compose(Evidence(job.inputs)), job.outputs["report.md"], job.outputs["report.html"])
