"""Arithmetic that a launch shows signs of, while its file lacks the counters that measure it."""

import re
from typing import NamedTuple

import pandas as pd

from ridgepoint.ncu.names import FP16_SIGN, TENSOR_SIGN, UNNAMED_TENSOR_PATH
from ridgepoint.ncu.roofline import Rates

# Register moves alone keep these pipes about 1% busy, and add a few instructions.
PIPE_IN_USE_PCT = 5
NOTABLE_SHARE = 0.01


class Unit(NamedTuple):
    name: str
    signs: re.Pattern[str]
    least_operations: int  # in a warp's instruction
    kernel_names: str  # how libraries name the kernels that use it


UNITS = (
    Unit("tensor", TENSOR_SIGN, 512, r"[hsid]\d{3,5}gemm|tensorop|tensor\d+x|[hiqw]g?mma|nvjet|flash_(?:fwd|bwd)"),
    Unit("FP16", FP16_SIGN, 32, r"hgemm|half2"),
)


def uncounted_work(launches: pd.DataFrame, measured: Rates) -> pd.Series:
    """For each launch, in words, the work that its figures leave out; empty if nothing points to any."""
    operations = measured.gflops.sum(axis=1) * 1e9 * measured.seconds
    found = []
    for unit in UNITS:
        counted = measured.gflops.filter(regex=f"^{unit.name.lower()}")
        signs = launches[[name for name in launches if unit.signs.fullmatch(name)]]
        words = _from_signs(unit, signs, operations)
        unknown = counted.isna().all(axis=1) & signs.isna().all(axis=1)
        named = unknown & launches["kernel"].str.contains(unit.kernel_names, case=False)
        words = words.mask(named, f"{unit.name} work that its name suggests")
        found.append(words.mask((counted > 0).any(axis=1), ""))
    return pd.Series([" and ".join(filter(None, parts)) for parts in zip(*found, strict=True)], index=launches.index)


def _from_signs(unit: Unit, signs: pd.DataFrame, operations: pd.Series) -> pd.Series:
    words = pd.Series("", index=signs.index, dtype=object)
    # Each replaces those before it: a count says more than a share, and a short name covers the longer ones.
    for name in sorted(signs, key=lambda name: (name.endswith(".sum"), -len(name))):
        values = signs[name]
        if name == UNNAMED_TENSOR_PATH:
            shown, form = values > 0, "tensor work, whose kinds this page does not name"
        elif name.endswith(".sum"):
            least = values * (1 if "thread_inst" in name else unit.least_operations)
            shown, form = least > NOTABLE_SHARE * operations.fillna(0), f"{{:,.0f}} {unit.name} instructions"
        else:
            shown, form = values > PIPE_IN_USE_PCT, f"work that keeps the {unit.name} pipe {{:.0f}}% busy"
        words[shown] = [form.format(value) for value in values[shown]]
    return words
