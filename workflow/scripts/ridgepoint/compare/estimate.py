"""A kernel's ratio to cuBLAS, or a torch candidate's to its eager reference, in one run, and how sure that is."""

import math
import statistics
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from ridgepoint.compare.side import Side
from ridgepoint.tabulate.measurements import PLACE, timed

# The stage, shape, m, n and k, then the kernel.
Key = tuple[str, str, int, int, int, str]
Rounds = dict[int, dict[str, Any]]

# For normal samples, the standard deviation over the interquartile range, and a median's variance over a mean's.
SIGMA_PER_IQR = 0.7413
MEDIAN_VARIANCE_FACTOR = math.pi / 2


@dataclass(frozen=True)
class Estimate:
    ms: float
    cublas_ms: float
    fastest_vs_cublas: float  # of the two fastest samples
    variance: float  # of the ratio's logarithm
    freedom: int  # the variance's degrees of freedom; 0 if nothing was repeated
    unit: str
    flags: frozenset[str]  # the kernel's and cuBLAS's
    is_baseline: bool
    floor_ms: float  # NaN if unknown

    @property
    def vs_cublas(self) -> float:
        return self.cublas_ms / self.ms


def estimates(side: Side) -> dict[Key, Estimate]:
    """For each kernel and shape that has a time beside cuBLAS's."""
    rounds: dict[Key, Rounds] = {}
    for row in timed(side.measured).to_dict("records"):
        rounds.setdefault(itemgetter(*PLACE, "kernel")(row), {})[row["round"]] = row
    by_place = {key[:-1]: own for key, own in rounds.items() if all(row["is_baseline"] for row in own.values())}
    baselines = {key: by_place.get(key[:-1], {}) for key in rounds}
    return {key: _estimate(own, baselines[key]) for key, own in rounds.items() if own.keys() & baselines[key].keys()}


def _estimate(own: Rounds, baseline: Rounds) -> Estimate:
    pairs = [(row, baseline[number]) for number, row in own.items() if number in baseline]
    rows = [row for pair in pairs for row in pair]
    variance = sum(_variance_of_median(row["samples"]) for row in rows) / len(pairs) ** 2
    freedom = sum(min(len(row["samples"]) for row in pair) - 1 for pair in pairs)
    if len(pairs) > 1:
        # Rounds also show what changes more slowly than samples. A few rounds may agree by luck: take the larger.
        across = statistics.variance(math.log(cublas["ms"] / row["ms"]) for row, cublas in pairs) / len(pairs)
        variance, freedom = max((variance, max(freedom, len(pairs) - 1)), (across, len(pairs) - 1))
    return Estimate(
        ms=statistics.median(row["ms"] for row, _ in pairs),
        cublas_ms=statistics.median(cublas["ms"] for _, cublas in pairs),
        fastest_vs_cublas=_fastest(baseline) / _fastest(own),
        variance=variance,
        freedom=freedom,
        unit=rows[0]["unit"],
        flags=frozenset(flag for row in rows for flag in row["flags"].split(",") if flag),
        is_baseline=own is baseline,
        floor_ms=rows[0]["floor_ms"],
    )


def _fastest(rounds: Rounds) -> float:
    return min(sample for row in rounds.values() for sample in row["samples"])


def _variance_of_median(samples: list[float]) -> float:
    """From the quartiles, which one interrupted launch does not move."""
    if len(samples) < 2:
        return 0.0
    low, _, high = statistics.quantiles(map(math.log, samples), method="inclusive")
    return MEDIAN_VARIANCE_FACTOR * (SIGMA_PER_IQR * (high - low)) ** 2 / len(samples)
