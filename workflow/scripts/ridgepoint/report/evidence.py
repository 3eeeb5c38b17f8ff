"""The files that the report is written from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.core.files import read_json
from ridgepoint.tabulate import views
from ridgepoint.tabulate.folder import read_run, read_table


@dataclass(frozen=True)
class Evidence:
    run: dict[str, Any]
    built: dict[str, Any]
    ceilings: dict[str, Any]
    medians: pd.DataFrame
    shapes: pd.DataFrame
    sweeps: pd.DataFrame
    failures: pd.DataFrame
    checks: pd.DataFrame
    accuracy: pd.DataFrame
    clocks: pd.DataFrame
    ncu: pd.DataFrame
    copies_fit: pd.DataFrame

    @property
    def failed_kernels(self) -> list[str]:
        return list(self.failures.loc[self.failures["status"] != "declined", "kernel"].unique())

    def folded(self, stage: str) -> pd.DataFrame:
        """A stage's medians, with each sweep as its best variant."""
        return views.with_sweeps_folded(self.medians[self.medians["stage"] == stage])

    def by_shape(self, stage: str, field: str) -> pd.DataFrame:
        """A row per kernel's label, in the ladder's order, and a column per shape."""
        rows = self.folded(stage)
        labels = views.labels_in_order(rows, self.run["settings"]["kernels"])
        grid = rows.pivot_table(index="label", columns="shape", values=field, aggfunc="first")
        return grid.reindex(index=labels, columns=rows["shape"].unique())


def read_evidence(folder: Path) -> Evidence:
    tables = ("shapes", "sweeps", "failures", "checks", "accuracy", "clocks", "ncu", "copies_fit")
    return Evidence(
        run=read_run(folder),
        built=read_json(folder / "build.json")["kernels"],
        ceilings=read_json(folder / "ceilings.json"),
        medians=read_table(folder, "bench_median"),
        **{name: read_table(folder, name) for name in tables},
    )
