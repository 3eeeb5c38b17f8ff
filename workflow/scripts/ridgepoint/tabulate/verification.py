"""checks.csv and accuracy.csv, from the records of verify.txt."""

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.store.faults import features
from ridgepoint.store.records import Record

NOT_RUN = ("skipped", "unavailable")

_TEXTS = ["check", "kernel", "status", "shape", "inputs", "note", "features"]
_SIDES = ["m", "n", "k"]
_ERRORS = ["error", "worst", "limit"]


def cases(records: list[Record]) -> pd.DataFrame:
    """A row per check that was made."""
    described = [record | {"features": features(record)} for record in records]
    table = pd.DataFrame(described, columns=[*_TEXTS, *_SIDES, *_ERRORS], dtype=object)
    texts = table[_TEXTS].map(lambda cell: cell if isinstance(cell, str) else "")
    return texts.join(table[_SIDES].astype(float).astype("Int64")).join(table[_ERRORS].astype(float))


def check_table(cases: pd.DataFrame) -> pd.DataFrame:
    """How many cases of each check each kernel passed."""
    status = cases["status"]
    outcomes = cases[["kernel", "check"]].assign(
        passed=status == "ok",
        declined=status == "declined",
        failed=~status.isin(["ok", "declined", *NOT_RUN]),
        not_run=status.isin(NOT_RUN),
    )
    return outcomes.groupby(["kernel", "check"], sort=False, as_index=False).sum()


def accuracy_table(cases: pd.DataFrame) -> pd.DataFrame:
    """Errors on the hard input families, each beside cuBLAS's on the same inputs."""
    keys = ["inputs", *_SIDES]
    hard = cases[(cases["check"] == "inputs") & (cases["status"] != "declined")]
    baseline = hard[hard["kernel"] == BASELINE].drop_duplicates(keys)
    beside = baseline[keys].assign(cublas_error=baseline["error"], cublas_worst=baseline["worst"])
    table = hard[hard["kernel"] != BASELINE].merge(beside, how="left", on=keys)
    return table[[*keys, "kernel", "status", "error", "cublas_error", "worst", "cublas_worst", "limit"]]
