"""SGEMM's tables, from its records of verifying and timing."""

import logging

import pandas as pd

from ridgepoint.tabulate import bench, verification
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.failures import failure_table
from ridgepoint.tabulate.measurements import timed
from ridgepoint.tabulate.shapes import shape_table
from ridgepoint.tabulate.sweeps import sweep_table

log = logging.getLogger(__name__)


def tables(evidence: Evidence) -> dict[str, pd.DataFrame]:
    built, ceilings = evidence.built, evidence.ceilings
    measured = evidence.measurements(evidence.run.settings["kernels"], "timing", "shapes", "retime")
    cases, rows = verification.cases(evidence.records("verify")), timed(measured)
    first, second = rows[rows["stage"] != "retime"], rows[rows["stage"] == "retime"]
    medians, failures = bench.medians(first, ceilings, built), failure_table(measured, cases, built)
    log.info("Tabulated %d times. %d cases have none: see failures.csv.", len(medians), len(failures))
    for row in medians[medians["above_roof"]].itertuples():
        log.warning(
            "warning: %s at %s is at %.1f%% of its roof; kept and flagged", row.kernel, row.shape, row.pct_of_roof
        )
    return {
        "bench": bench.per_round(first, ceilings, built),
        "bench_median": medians,
        "shapes": shape_table(evidence, medians),
        "sweeps": sweep_table(medians, bench.medians(second, ceilings, built), built),
        "failures": failures,
        "checks": verification.check_table(cases),
        "accuracy": verification.accuracy_table(cases),
    }
