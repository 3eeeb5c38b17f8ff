"""For every measured size: the best choice, its gain, and why there is or is no rule."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ridgepoint.collectives.decide.gains import intervals
from ridgepoint.collectives.vocabulary import AUTO, COLLECTIVES, GROUP, Group, format_size

RULE, AUTOMATIC, SMALL, NOISY = "rule", "automatic is best", "under min_gain", "too noisy"
TWO_LEVELS, ONE_SIDE, NOTHING = "two levels", "one side forced", "nothing to compare"
PLACE = [*GROUP, "bytes"]
MOST_REPEATS = 100
# Enough repeats to show a true gain four times in five.
POWER_ERRORS = 0.84
# The verdicts that more measuring could change.
OPEN = {NOISY: "is too noisy", TWO_LEVELS: "has repeats on two levels", ONE_SIDE: "forces one side only"}


def size_verdicts(times: pd.DataFrame, compared: pd.DataFrame, bar: float) -> pd.DataFrame:
    """`best` is the best forced choice, and `speedup` the automatic time over its time. The two times are medians."""
    # The test distrusts slow automatic repeats. A large gain in the median is then an open question, not a loss.
    resolution = max(bar, 0.02)
    hope = compared.gain.where(compared.median_gain < 2 * resolution, np.fmax(compared.gain, compared.median_gain))
    ranked = compared.assign(hope=hope.where(~compared.own, hope.clip(upper=0)))
    best = ranked.sort_values(["ruled", "hope"], kind="stable").drop_duplicates(PLACE, keep="last")
    best = best.join(intervals(best))
    said = [_verdict(row, bar, resolution) for row in best.itertuples()]
    best = best.join(pd.DataFrame(said, best.index, ["verdict", "repeats_needed", "reason"]))

    auto_us = times.time_us.where(times.choice == AUTO).groupby([times[key] for key in PLACE]).median()
    columns = ["choice", "median_us", "speedup", "speedup_low", "speedup_high", "verdict", "repeats_needed", "reason"]
    sizes = auto_us.rename("auto_us").reset_index().merge(best[[*PLACE, *columns]], how="left")
    lack = np.where(sizes.auto_us.isna(), "the automatic choice has no time", "no forced choice has a time")
    lack = np.where(sizes.collective.isin(list(COLLECTIVES)), lack, "the library takes no rule for this collective")
    sizes = sizes.fillna({"verdict": NOTHING, "reason": pd.Series(lack), "choice": ""})
    return sizes.rename(columns={"choice": "best", "median_us": "best_us"}).astype({"repeats_needed": "Int64"})


def tally(sizes: pd.DataFrame) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(sizes.verdict).most_common())


def open_questions(compared: pd.DataFrame, sizes: pd.DataFrame, trust_single_repeat: bool) -> list[str]:
    """What an operator must hear where there is no rule."""
    if compared.empty:
        return ["Nothing to compare: no size has times for both the automatic choice and a forced one."]
    notes = []
    if single := int(compared.error.isna().sum()):
        outcome = (
            "Their rules are written as asked, and may be chance."
            if trust_single_repeat
            else "They give no rule; measure again, or set --trust-single-repeat (config: `trust_single_repeat`)."
        )
        notes.append(
            f"Noise is unknown for {single} of {len(compared)} comparisons, which have only one repeat. {outcome}"
        )
    open_sizes = sizes[sizes.speedup_low.notna()].assign(by_medians=sizes.auto_us / sizes.best_us)
    for verdict, why in OPEN.items():
        if len(rows := open_sizes[open_sizes.verdict == verdict]):
            row = rows.loc[rows.by_medians.idxmax()]
            notes.append(
                f"No rule at {len(rows)} of {len(sizes)} sizes, where the best choice {why}. For one, {row.best} at "
                f"{format_size(row.bytes)} for {Group(*row[GROUP]).describe()}: {row.reason}."
            )
    return notes


def _verdict(row: Any, bar: float, resolution: float) -> tuple[str, int | None, str]:
    if row.ruled:
        return RULE, None, "one repeat, trusted as asked" if math.isnan(row.error) else ""
    if row.own:
        return AUTOMATIC, None, f"the library already chooses {row.choice}"
    if row.two_levels and row.hope >= bar:
        by_means = math.exp(row.mean_gain)
        return TWO_LEVELS, None, f"{row.slow} repeats are much slower; by the means it is {by_means:.2f}×"
    if row.proven:
        return ONE_SIDE, None, "a rule names an algorithm and a protocol; measure with both forced"
    if row.hope >= bar and math.isnan(row.error):
        return NOISY, 5, "one repeat leaves the noise unknown; measure 5"
    if row.hope >= bar or (row.error > resolution and row.speedup_high > math.exp(bar)):
        needed = _repeats_needed(row, max(row.hope, resolution))
        enough = f"about {needed} repeats would tell" if needed else f"even {MOST_REPEATS} repeats would not tell"
        return NOISY, needed, f"by the medians it is {math.exp(row.median_gain):.2f}×; {enough}"
    capped = "the first row's automatic time holds warm-up, so the next size's stands for it"
    return SMALL if row.gain > 0 else AUTOMATIC, None, capped if row.warm_up > resolution else ""


def _repeats_needed(row: Any, gain: float) -> int | None:
    """If the gain and the noise are what they seem."""
    repeats = np.arange(row.repeats + 1, MOST_REPEATS + 1)
    error = max(row.error, row.plain_error) * np.sqrt(row.repeats / repeats)
    critical = stdtrit(max(row.freedom, 1) * (repeats - 1) / (row.repeats - 1), 1 - row.level)
    enough = repeats[gain / error >= critical + POWER_ERRORS]
    return int(enough[0]) if len(enough) else None
