"""Estimating latency and peak from measurements.

The fit is least squares on the logarithm of time, so a 1% miss costs the same at every size. On time itself, the
largest transfers would decide everything and their noise would swamp the latency.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.special import stdtrit

from ridgepoint.errors import RidgepointError
from ridgepoint.latency.model import BYTES_PER_US_IN_A_GBPS, Floats, LatencyModel

CONFIDENCE = 0.95
# Where size explains less than this share of the largest transfer's time, the data says nothing of the peak.
SMALLEST_SIZE_SHARE = 1e-4


class NoFit(RidgepointError):
    """The data cannot tell latency from peak."""


@dataclass(frozen=True)
class Estimate:
    """A value and its confidence interval. Two points leave both ends NaN; an end that the data leaves open is inf."""

    value: float
    low: float
    high: float

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def describe(self, unit: str) -> str:
        interval = "" if math.isnan(self.low) else f" ({CONFIDENCE:.0%} interval {self.low:.2f} to {self.high:.2f})"
        return f"{self.value:.2f} {unit}{interval}"


@dataclass(frozen=True)
class Fit:
    latency_us: Estimate
    peak_gbps: Estimate
    half_peak_bytes: Estimate
    # How far measured times lie from the fitted ones: the root mean square, and the largest.
    residual_pct: float
    worst_residual_pct: float

    @property
    def model(self) -> LatencyModel:
        return LatencyModel(self.latency_us.value, self.peak_gbps.value)


def fit(size_bytes: ArrayLike, time_us: ArrayLike) -> Fit:
    sizes, times = np.asarray(size_bytes, dtype=float), np.asarray(time_us, dtype=float)
    if not all(np.all(np.isfinite(values) & (values > 0)) for values in (sizes, times)):
        raise NoFit("a fit needs positive, finite sizes and times")
    if len(np.unique(sizes)) < 2:
        raise NoFit("a fit needs at least two different sizes")

    # Time is terms @ weights. These units put both weights near 1, whatever the range of the data.
    latency_unit, slope_unit = times.min(), (times / sizes).min()
    terms = np.column_stack([np.full_like(sizes, latency_unit), sizes * slope_unit])
    weights, covariance = _solve(terms, times)
    fitted = terms @ weights
    if weights[1] * terms[:, 1].max() < SMALLEST_SIZE_SHARE * fitted.max():
        raise NoFit("time does not grow with size, so there is no peak to fit")

    quantile = stdtrit(len(sizes) - 2, (1 + CONFIDENCE) / 2)
    latency = _estimate(weights[0], quantile * math.sqrt(covariance[0, 0])).scaled(float(latency_unit))
    slope = _estimate(weights[1], quantile * math.sqrt(covariance[1, 1])).scaled(float(slope_unit))
    ratio_gradient = np.array([1, -weights[0] / weights[1]]) / weights[1]
    ratio = _estimate(weights[0] / weights[1], quantile * math.sqrt(ratio_gradient @ covariance @ ratio_gradient))
    misses = 100 * (times / fitted - 1)
    return Fit(
        latency_us=latency,
        peak_gbps=_reciprocal(slope).scaled(1 / BYTES_PER_US_IN_A_GBPS),
        half_peak_bytes=ratio.scaled(float(latency_unit / slope_unit)),
        residual_pct=float(np.sqrt(np.mean(misses**2))),
        worst_residual_pct=float(np.abs(misses).max()),
    )


def _solve(terms: Floats, times: Floats) -> tuple[Floats, Floats]:
    """The non-negative weights that fit best, and their covariance."""
    solution = least_squares(
        lambda weights: np.log(terms @ weights / times),
        x0=[1, 1],
        jac=lambda weights: terms / (terms @ weights)[:, None],
        bounds=(0, np.inf),
        ftol=None,
        xtol=1e-12,
        gtol=1e-14,
    )
    freedom = len(times) - 2
    variance = 2 * solution.cost / freedom if freedom else math.nan
    inverse = np.linalg.pinv(solution.jac)
    return np.where(solution.active_mask, 0, solution.x), variance * inverse @ inverse.T


def _estimate(value: float, margin: float) -> Estimate:
    return Estimate(float(value), float(np.maximum(value - margin, 0)), float(value + margin))


def _reciprocal(estimate: Estimate) -> Estimate:
    return Estimate(1 / estimate.value, 1 / estimate.high, 1 / estimate.low if estimate.low else math.inf)
