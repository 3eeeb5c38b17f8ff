"""A fit in the scenario's own units, and whether the scenario agrees with it."""

import math
from dataclasses import dataclass

import pandas as pd

from ridgepoint.fixpipe.scenario import Scenario
from ridgepoint.latency.fit import Estimate, Fit, fit
from ridgepoint.latency.model import BYTES_PER_US_IN_A_GBPS

# Clean data makes intervals so narrow that rounding alone would contradict a scenario.
TOLERANCE = 0.05
TOLERANCE_CYCLES = 1
POOR_RESIDUAL_PCT = 10


@dataclass(frozen=True)
class ScenarioFit:
    fitted: Fit
    head_cycles: Estimate
    bytes_per_cycle: Estimate
    contradictions: list[str]

    @property
    def has_intervals(self) -> bool:
        return not math.isnan(self.head_cycles.low)

    @property
    def warnings(self) -> list[str]:
        found = list(self.contradictions)
        if not self.has_intervals:
            found.append("two tests give the fit no intervals, so it cannot judge the scenario; measure more sizes")
        if self.fitted.residual_pct > POOR_RESIDUAL_PCT:
            found.append(
                f"the fit's residual is {self.fitted.residual_pct:.1f}%, above {POOR_RESIDUAL_PCT}%: "
                "one head and one peak describe these tests poorly"
            )
        return found

    def columns(self) -> dict[str, float | None]:
        """An end of an interval that is open or unknown is None."""
        figures = {
            **self.head_cycles.columns("head_cycles"),
            **self.bytes_per_cycle.columns("bytes_per_cycle"),
            **self.fitted.peak_gbps.columns("peak_gbps"),
            **self.fitted.half_peak_bytes.columns("half_peak_bytes"),
            "residual_pct": self.fitted.residual_pct,
        }
        finite = {name: value if math.isfinite(value) else None for name, value in figures.items()}
        return finite | {"contradicts_scenario": bool(self.contradictions) if self.has_intervals else None}


def fit_scenario(tests: pd.DataFrame, scenario: Scenario) -> ScenarioFit:
    fitted = fit(tests["bytes"], tests["time_us"])
    head = fitted.latency_us.scaled(scenario.mhz)
    rate = fitted.peak_gbps.scaled(BYTES_PER_US_IN_A_GBPS / scenario.mhz)
    claims = [
        ("head", "cycles", scenario.head, head, max(TOLERANCE * scenario.head, TOLERANCE_CYCLES)),
        ("peak", "bytes per cycle", scenario.bytes_per_cycle, rate, TOLERANCE * scenario.bytes_per_cycle),
    ]
    contradictions = [
        f"the data contradicts scenario {scenario.number}'s {name} of {stated:g} {unit}: the fit gives "
        f"{estimate.describe(unit)}; utilisation still uses {stated:g}"
        for name, unit, stated, estimate, tolerance in claims
        if (stated < estimate.low or stated > estimate.high) and abs(estimate.value - stated) > tolerance
    ]
    return ScenarioFit(fitted, head, rate, contradictions)
