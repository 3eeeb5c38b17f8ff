"""failures.csv: everything that has no time, and why."""

import pandas as pd

from ridgepoint.store.build_record import BuiltKernel
from ridgepoint.tabulate.verification import NOT_RUN

COLUMNS = ["kernel", "status", "stage", "check", "shape", "m", "n", "k", "inputs", "note", "features"]


def failure_table(measured: pd.DataFrame, cases: pd.DataFrame, built: dict[str, BuiltKernel]) -> pd.DataFrame:
    """In the order of the stages. A failure that repeats in every round is listed once."""
    rows = [
        {"kernel": name, "status": "not_built", "stage": "build", "note": " ".join(kernel["reason"].split())}
        for name, kernel in built.items()
        if kernel["status"] != "ok"
    ]
    rows += cases[~cases["status"].isin(["ok", *NOT_RUN])].assign(stage="verify").to_dict("records")
    untimed = measured[measured["status"] != "ok"]
    rows += untimed.assign(inputs=untimed["inputs"].replace("uniform", "")).to_dict("records")
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys("mnk", "Int64")).drop_duplicates()
