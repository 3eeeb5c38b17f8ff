"""sweeps.csv: each sweep's variants, ranked per shape."""

import pandas as pd

from ridgepoint.store.build_record import BuiltKernel
from ridgepoint.tabulate.measurements import PLACE, PROBLEM

COLUMNS = [
    *("sweep", *PROBLEM, "rank", "kernel", "defines", "ms", "gflops", "vs_cublas", "behind_pct"),
    *("retimed_ms", "retimed_vs_cublas", "stage"),
]


def sweep_table(medians: pd.DataFrame, retimed: pd.DataFrame, built: dict[str, BuiltKernel]) -> pd.DataFrame:
    """`retimed` holds the medians of the winners' second timing. A time under the floor is not ranked."""
    variants = medians[(medians["sweep"] != "") & ~medians["above_roof"]]
    contests = variants.groupby(["sweep", *PLACE], sort=False)
    table = variants.assign(
        contest=contests.ngroup(),
        rank=contests["ms"].rank(method="first").astype(int),
        behind_pct=100 * (variants["ms"] / contests["ms"].transform("min") - 1),
        defines=variants["kernel"].map(lambda name: _spelt(built[name]["defines"])),
    )
    keys = [*PROBLEM, "kernel"]
    second = retimed[keys].assign(retimed_ms=retimed["ms"], retimed_vs_cublas=retimed["vs_cublas"])
    return table.merge(second, how="left", on=keys).sort_values(["sweep", "contest", "rank"])[COLUMNS]


def _spelt(defines: dict[str, int | str]) -> str:
    return " ".join(f"{macro}={value}" for macro, value in defines.items())
