"""One file's tests, set against their scenario's limit."""

from dataclasses import dataclass

import pandas as pd

from ridgepoint.core.limits import read_text
from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe.doubts import doubts
from ridgepoint.fixpipe.fitting import ScenarioFit, fit_scenario
from ridgepoint.fixpipe.reader import Skipped, parse_measurements
from ridgepoint.fixpipe.scenario import Scenario, Source
from ridgepoint.latency.fit import NoFit
from ridgepoint.latency.model import LatencyModel, gbps

LARGEST_FILE_MIB = 32
# The limit is passed once the report's two decimals show it, not by the rounding of a time that is on the model.
OVER_LIMIT_PCT = 100.005


@dataclass(frozen=True)
class Study:
    source: Source
    tests: pd.DataFrame
    skipped: list[Skipped]
    warnings: list[str]
    fit: ScenarioFit | None

    @property
    def scenario(self) -> Scenario:
        return self.source.scenario

    @property
    def model(self) -> LatencyModel:
        return model_of(self.scenario)

    def averages(self) -> dict[str, float]:
        columns = ("measured_gbps", "theory_gbps", "utilisation_pct")
        return {f"avg_{column}": float(self.tests[column].mean()) for column in columns}

    def as_json(self) -> dict[str, object]:
        columns = {name: values.tolist() for name, values in self.tests.items()}
        return {
            "file": str(self.source.file),
            "scenario": self.scenario.number,
            "head_cycles": self.scenario.head,
            "peak_gbps": self.scenario.peak_gbps,
            "rows": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
            "skipped": [row._asdict() for row in self.skipped],
            **self.averages(),
            "warnings": self.warnings,
        } | ({"fit": self.fit.columns()} if self.fit else {})


def analyse(source: Source, fit: bool = False) -> Study:
    text = read_text(source.file, LARGEST_FILE_MIB)
    try:
        tests, skipped = parse_measurements(text)
        tests = against_model(tests, source.scenario)
        fitted = fit_scenario(tests, source.scenario) if fit else None
    except NoFit as error:
        raise RidgepointError(f"{source.file}: {error}; measure more sizes, or leave out the fit") from error
    except RidgepointError as error:
        raise RidgepointError(f"{source.file}: {error}") from error
    warnings = [*source.warnings, *doubts(tests, source), *(fitted.warnings if fitted else [])]
    return Study(source, tests.drop(columns=["line", "shape", "cycles"]), skipped, warnings, fitted)


def model_of(scenario: Scenario) -> LatencyModel:
    return LatencyModel(scenario.head / scenario.mhz, scenario.peak_gbps)


def against_model(tests: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    size, time = tests["m"] * tests["n"] * scenario.size, tests["time_us"]
    theory_time = model_of(scenario).time_us(size)
    utilisation = 100 * theory_time / time
    return tests.drop(columns="time_us").assign(
        bytes=size,
        time_us=time,
        theory_time_us=theory_time,
        measured_cycles=time * scenario.mhz,
        theory_cycles=theory_time * scenario.mhz,
        measured_gbps=gbps(size, time),
        theory_gbps=gbps(size, theory_time),
        utilisation_pct=utilisation,
        over_limit=utilisation > OVER_LIMIT_PCT,
    )
