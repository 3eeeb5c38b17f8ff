"""bench.csv and bench_median.csv."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ridgepoint.tabulate import roofs
from ridgepoint.tabulate.measurements import PLACE, PROBLEM, beside_baseline

_SHARED = [
    *PROBLEM,
    *("kernel", "ms", "gflops", "vs_cublas", "pct_of_roof", "stage", "unit", "products", "accuracy"),
    *("error", "cublas_error", "worst", "samples", "spread_pct", "roof_gflops", "wall", "above_roof"),
    *("path", "flags", "sweep"),
]
ROUND_COLUMNS = [*_SHARED, "round"]
MEDIAN_COLUMNS = [*_SHARED, "rounds", "ratio_spread_pct"]


def per_round(timed: pd.DataFrame, ceilings: dict[str, Any], built: dict[str, Any]) -> pd.DataFrame:
    """`built` is the `kernels` entry of build.json."""
    return _rated(beside_baseline(timed, [*PLACE, "round"]), ceilings, built)[ROUND_COLUMNS]


def medians(timed: pd.DataFrame, ceilings: dict[str, Any], built: dict[str, Any]) -> pd.DataFrame:
    rounds = beside_baseline(timed, [*PLACE, "round"]).groupby([*PLACE, "kernel"], sort=False)
    table = rounds.agg(
        ms=("ms", "median"),
        rounds=("ms", "size"),
        error=("error", "max"),
        worst=("worst", "max"),
        samples=("samples", lambda lists: list(chain.from_iterable(lists))),
        flags=("flags", _union),
        **{column: (column, "first") for column in ("unit", "products", "accuracy", "path")},
    )
    ratios = rounds["vs_cublas"]
    table["ratio_spread_pct"] = (100 * (ratios.max() - ratios.min()) / ratios.median()).where(ratios.count() > 1)
    return _rated(beside_baseline(table.reset_index(), PLACE), ceilings, built)[MEDIAN_COLUMNS]


def _rated(table: pd.DataFrame, ceilings: dict[str, Any], built: dict[str, Any]) -> pd.DataFrame:
    limits = roofs.floors(table, ceilings)
    return table.assign(
        gflops=roofs.flops(table) / table["ms"] / 1e6,
        pct_of_roof=100 * limits["floor_ms"] / table["ms"],
        roof_gflops=roofs.flops(table) / limits["floor_ms"] / 1e6,
        wall=limits["wall"],
        above_roof=limits["floor_ms"] > table["ms"],
        spread_pct=table["samples"].map(_spread_pct),
        samples=table["samples"].map(len),
        sweep=table["kernel"].map(lambda name: built.get(name, {}).get("sweep") or ""),
    )


def _spread_pct(samples: list[float]) -> float:
    """The interquartile range, which one interrupted launch does not move."""
    low, middle, high = np.percentile(samples, [25, 50, 75])
    return 100 * (high - low) / middle if len(samples) > 1 else np.nan


def _union(flags: Iterable[str]) -> str:
    return ",".join(sorted({flag for listed in flags for flag in listed.split(",") if flag}))
