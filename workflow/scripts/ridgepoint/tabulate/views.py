"""How figures and the report pick and spell the rows of bench_median.csv, so that they agree."""

import math

import pandas as pd

from ridgepoint.tabulate.measurements import PLACE, positions

HEADLINE_SIZE = 4096


def with_sweeps_folded(medians: pd.DataFrame) -> pd.DataFrame:
    """Keep only each sweep's winner per shape. `label` is the row's name, with its accuracy class if that is TF32."""
    variants = medians[medians["sweep"] != ""]
    losers = variants.index.difference(variants.groupby(["sweep", *PLACE])["ms"].idxmin())
    kept = medians.drop(losers)
    labels = [
        (f"{sweep}, best variant" if sweep else kernel) + (" (TF32)" if accuracy == "tf32" else "")
        for kernel, sweep, accuracy in zip(kept["kernel"], kept["sweep"], kept["accuracy"], strict=True)
    ]
    return kept.assign(label=labels)


def labels_in_order(folded: pd.DataFrame, kernels: list[str]) -> list[str]:
    """A kernel that declines the first shape still stands where the config has it."""
    return list(
        folded.sort_values("kernel", key=lambda names: positions(names, kernels), kind="stable")["label"].unique()
    )


def at_headline_size(medians: pd.DataFrame) -> pd.DataFrame:
    """The rows at 4096³, or at the largest size if that was not timed."""
    squares = medians[medians["stage"] == "timing"]
    return squares[squares["m"] == (HEADLINE_SIZE if HEADLINE_SIZE in set(squares["m"]) else squares["m"].max())]


def on_tensor_cores(unit: str) -> bool:
    return unit.startswith("tensor")


def unit_name(unit: str, products: int) -> str:
    """`FFMA`, or `tensor FP16 ×3` for a kernel that spends three products on one."""
    return unit.upper().replace("TENSOR_", "tensor ") + (f" ×{products}" if products > 1 else "")


def wall_name(wall: str) -> str:
    return wall.replace("dram", "DRAM")


def significant(value: float, digits: int = 3) -> str:
    """Without an exponent, and with trailing zeros: 0.0110, 1.00, 212, 1,700."""
    if not math.isfinite(value):
        return "–"
    exponent = int(f"{value:.{digits - 1}e}".split("e")[1])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}"


def duration(ms: float) -> str:
    return f"{significant(1000 * ms)} µs" if ms < 0.9995 else f"{significant(ms)} ms"


def factor(ratio: float) -> str:
    if not math.isfinite(ratio):
        return "–"
    return f"{ratio:.2f}×" if 0.1 <= ratio < 1 else f"{significant(ratio, 3 if ratio >= 1 else 2)}×"


def percent(value: float) -> str:
    return f"{value:.1f}%" if math.isfinite(value) else "–"


def scientific(error: float) -> str:
    return f"{error:.1e}".replace("e-0", "e-") if error and math.isfinite(error) else "0" if error == 0 else "–"
