"""The least time that a product can take on the measured card."""

from typing import Any

import numpy as np
import pandas as pd

FLOAT_BYTES = 4


def flops(problems: pd.DataFrame) -> pd.Series:
    return 2.0 * problems["m"] * problems["n"] * problems["k"]


def compulsory_bytes(problems: pd.DataFrame) -> pd.Series:
    """A and B read once, C written once."""
    m, n, k = (problems[side].astype(float) for side in "mnk")
    return FLOAT_BYTES * (m * k + k * n + m * n)


def intensity(problems: pd.DataFrame) -> pd.Series:
    return flops(problems) / compulsory_bytes(problems)


def floors(problems: pd.DataFrame, ceilings: dict[str, Any]) -> pd.DataFrame:
    """For rows with m, n, k, unit and products. A unit whose ceiling was not measured leaves the floor unknown."""
    peak_gflops = problems["unit"].map(lambda unit: ceilings.get(f"{unit}_gflops")).astype(float)
    compute_ms = flops(problems) * problems["products"] / peak_gflops / 1e6
    dram_ms = compulsory_bytes(problems) / ceilings["dram_gbps"] / 1e6
    return pd.DataFrame(
        {
            "intensity": intensity(problems),
            "wall": np.select([compute_ms >= dram_ms, compute_ms < dram_ms], ["compute", "dram"], ""),
            "floor_ms": np.maximum(compute_ms, dram_ms),
            "compute_ms": compute_ms,
            "dram_ms": dram_ms,
        }
    )
