"""sustained.csv: speed and energy of launches that run back to back."""

import pandas as pd

from ridgepoint.build.catalog import BASELINE
from ridgepoint.store.records import Record
from ridgepoint.tabulate.evidence import Evidence

NUMBERS = ("ms", "watts", "sm_mhz", "temperature_c", "flops", "launches")
TEXTS = ("kernel", "dtype", "shape", "status", "path", "flags", "note")
COLUMNS = [
    *("kernel", "ms", "vs_cublas", "watts", "sm_mhz", "gflop_per_joule", "gflops", "joules", "single_ms"),
    *("single_vs_cublas", "dtype", "shape", "temperature_c", "launches", "status", "path", "flags", "note"),
]


def tables(evidence: Evidence) -> dict[str, pd.DataFrame]:
    return {"sustained": sustained_table(evidence.records("sustained"), evidence.medians)}


def sustained_table(records: list[Record], medians: pd.DataFrame) -> pd.DataFrame:
    """`medians` is bench_median.csv, which has the single launches."""
    stated = pd.DataFrame(records, columns=[*TEXTS, *NUMBERS], dtype=object)
    table = stated[list(TEXTS)].fillna({"dtype": "fp32"}).fillna("").astype(str)
    table = table.join(stated[list(NUMBERS)].apply(pd.to_numeric, errors="coerce").astype(float))
    singles = medians.loc[medians["stage"] == "timing", ["shape", "kernel", "ms", "vs_cublas"]]
    singles = singles.rename(columns={"ms": "single_ms", "vs_cublas": "single_vs_cublas"})
    gflops = table["flops"] / table["ms"] / 1e6
    table = table.assign(
        vs_cublas=table.loc[table["kernel"] == BASELINE, "ms"].max() / table["ms"],
        gflops=gflops,
        gflop_per_joule=gflops / table["watts"],
        joules=table["watts"] * table["ms"] / 1000,
    )
    return table.merge(singles, how="left", on=["shape", "kernel"])[COLUMNS]
