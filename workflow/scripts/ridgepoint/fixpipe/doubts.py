"""Warnings about results that can be computed but should not be believed at once."""

import re
from collections.abc import Iterator

import pandas as pd

from ridgepoint.fixpipe.scenario import Source

# Times in ns give a thousandth of the true utilisation, and times in ms a thousand times it.
NANOSECONDS_BELOW_PCT = 1
MILLISECONDS_ABOVE_PCT = 3000
TESTS_NAMED = 8
# The cycles allow for a count rounded to a whole number, and a time rounded to a nanosecond.
CLOCK_TOLERANCE, CLOCK_TOLERANCE_CYCLES = 0.02, 1.5


def doubts(tests: pd.DataFrame, source: Source) -> Iterator[str]:
    yield from _other_clock(tests, source)
    ids, utilisation = tests["test_id"], tests["utilisation_pct"]
    if len(repeated := ids[ids.duplicated()].unique()):
        yield f"repeated test ids: {_some(list(repeated))}; every row is kept and counts in the averages"
    if (mismatched := _shape_mismatches(tests)).any():
        yield f"Shape disagrees with M, K and N in {_named(ids[mismatched])}; M, K and N are used"
    if (slow := utilisation < NANOSECONDS_BELOW_PCT).any():
        yield (
            f"utilisation is below {NANOSECONDS_BELOW_PCT}% in {_named(ids[slow])}, which suggests times in ns "
            "(nanoseconds) or cycles; they are read as µs"
        )
    if (fast := utilisation > MILLISECONDS_ABOVE_PCT).any():
        yield (
            f"utilisation is above {MILLISECONDS_ABOVE_PCT}% in {_named(ids[fast])}, which suggests times in ms "
            "(milliseconds); they are read as µs"
        )
    if (over := tests["over_limit"]).any():
        yield (
            f"utilisation is over 100% (up to {utilisation.max():.2f}%) in {_named(ids[over])}; "
            "they are drawn and averaged, but check the scenario and the head overhead"
        )


def _other_clock(tests: pd.DataFrame, source: Source) -> Iterator[str]:
    """Cycles over time is the clock that the file was made at."""
    allowed = CLOCK_TOLERANCE * tests["cycles"] + CLOCK_TOLERANCE_CYCLES
    other = tests[(tests["cycles"] - tests["measured_cycles"]).abs() > allowed]
    if other.empty:
        return
    mhz = (other["cycles"] / other["time_us"]).median()
    fitting = [number for number, known in source.known_mhz.items() if abs(known - mhz) <= CLOCK_TOLERANCE * mhz]
    yield (
        f"the Cycle column gives a clock of {mhz:.0f} MHz in {_named(other['test_id'])}, but scenario "
        f"{source.scenario.number}'s is {source.scenario.mhz:g} MHz, so utilisation is probably wrong; "
        + (f"scenarios with that clock: {', '.join(fitting)}" if fitting else "check the scenario and its `mhz`")
    )


def _shape_mismatches(tests: pd.DataFrame) -> pd.Series:
    """Only a Shape of three numbers is compared: anything else is a name."""
    three_numbers = re.compile(r"\W*(\d{1,9})\D+(\d{1,9})\D+(\d{1,9})\W*")
    stated = map(three_numbers.fullmatch, tests["shape"].tolist())
    actual = tests[["m", "k", "n"]].to_numpy().tolist()
    return pd.Series(
        [bool(shape and list(map(int, shape.groups())) != sides) for shape, sides in zip(stated, actual, strict=True)]
    )


def _named(ids: pd.Series) -> str:
    return f"test {ids.iloc[0]}" if len(ids) == 1 else f"tests {_some(ids.tolist())}"


def _some(ids: list[str]) -> str:
    rest = len(ids) - TESTS_NAMED
    return ", ".join(ids[:TESTS_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
