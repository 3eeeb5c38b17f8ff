"""From a table of times to rules, and to a verdict on every size."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from ridgepoint.collectives.decide import cautions
from ridgepoint.collectives.decide.gains import GROUP, SIZE, chance, gains, on_two_levels
from ridgepoint.collectives.decide.like_with_like import alike, system_lines
from ridgepoint.collectives.decide.ranges import around, rule_for, stretches
from ridgepoint.collectives.decide.size_verdicts import size_verdicts
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.vocabulary import AUTO, COLLECTIVES, impossible

# The chance that a size with no true gain gets a rule. Its forced choices share it.
FALSE_RULE_RATE = 0.002


@dataclass
class Decision:
    rules: list[Rule]
    notes: list[str]
    sizes: pd.DataFrame  # a verdict on each
    systems: list[str]  # what the times came from


def decide(
    table: pd.DataFrame,
    min_gain: float,
    trust_single_repeat: bool = False,
    automatic: dict[Group, dict[int, str]] | None = None,
    widen: bool = True,
) -> Decision:
    """`automatic` is what the library chose by itself, where known: a rule for that choice would change nothing.

    Without `widen`, a win at one size is a rule for that size alone.
    """
    everything, notes = alike(table)
    times = everything[everything.collective.isin(list(COLLECTIVES))]
    for collective, choice in times[["collective", "choice"]].drop_duplicates().to_numpy():
        if reason := impossible(collective, choice):
            notes.append(f"The times of {choice} are not used, since the library ran something else: {reason}.")
            times = times[(times.collective != collective) | (times.choice != choice)]

    bar = math.log1p(min_gain)
    compared = _tested(gains(times), bar, trust_single_repeat, automatic or {})
    rules = _rules(compared, times, bar, widen)
    sizes = size_verdicts(everything, compared, bar)
    notes += cautions.of_decision(compared, sizes, trust_single_repeat) + cautions.of_rules(rules, compared, times)
    return Decision(sorted(rules, key=lambda rule: -rule.ranks), notes, sizes, system_lines(everything))


def _tested(
    compared: pd.DataFrame, bar: float, trust_single: bool, automatic: dict[Group, dict[int, str]]
) -> pd.DataFrame:
    """Adds `level`, `proven`, and what would keep a proven gain from being a rule: `own`, `half` or `two_levels`."""
    half = compared.choice.str.contains(AUTO)
    level = FALSE_RULE_RATE / (~half).groupby([compared[key] for key in SIZE]).transform("sum").clip(lower=1)
    supported = (chance(compared.gain / compared.error, compared.freedom) < level) | (
        compared.error.isna() & trust_single
    )
    own = {(*group, size, choice) for group, ran in automatic.items() for size, choice in ran.items()}
    return compared.assign(
        level=level,
        # The slack keeps a gain of exactly min_gain from failing on rounding.
        proven=(compared.gain >= bar - 1e-9) & supported,
        own=pd.MultiIndex.from_frame(compared[[*GROUP, "bytes", "choice"]]).isin(own),
        half=half,
        two_levels=on_two_levels(compared, bar),
        ruled=False,
    )


def _rules(compared: pd.DataFrame, times: pd.DataFrame, bar: float, widen: bool) -> list[Rule]:
    """Also marks the rows that became rules."""
    gain_at = compared.set_index([*GROUP, "bytes", "choice"]).gain.to_dict()
    measured = times.groupby(GROUP).bytes.unique().to_dict()
    rules, ruled = [], []
    for key, winners in compared[compared.proven & ~(compared.own | compared.half | compared.two_levels)].groupby(
        GROUP
    ):
        group, sizes = Group(key[0], int(key[1]), int(key[2])), [0, *sorted(map(int, measured[key])), 0]
        for rows in stretches(winners):
            rule, row = rule_for(group, rows), rows[0]
            if widen and len(rows) == 1:
                sides = [
                    (size, gain_at.get((*key, size, row.choice), math.nan))
                    for size in sizes[row.step : row.step + 3 : 2]
                ]
                # Half the bar is what confirming asks for.
                first, last = around(row.bytes, row.gain, bar / 2, *sides)
                rule = replace(rule, min_bytes=first, max_bytes=last)
            rules.append(rule)
            ruled += [row.Index for row in rows]
    compared.loc[ruled, "ruled"] = True
    return rules
