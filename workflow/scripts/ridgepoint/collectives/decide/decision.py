"""From a table of times to rules, and to a verdict on every size."""

import math
from dataclasses import dataclass

import pandas as pd

from ridgepoint.collectives.decide.gains import SIZE, chance, gains, on_two_levels
from ridgepoint.collectives.decide.like_with_like import alike, system_lines
from ridgepoint.collectives.decide.ranges import rules_for
from ridgepoint.collectives.decide.size_verdicts import open_questions, size_verdicts
from ridgepoint.collectives.rules import Rule, ll128_warning
from ridgepoint.collectives.vocabulary import AUTO, COLLECTIVES, GROUP, Group, format_size, impossible

# The chance that a size with no true gain gets a rule. Its forced choices share it.
FALSE_RULE_RATE = 0.002


@dataclass
class Decision:
    rules: list[Rule]
    notes: list[str]
    sizes: pd.DataFrame  # a verdict on each
    systems: list[str]  # what the times came from
    times: pd.DataFrame  # those that can be compared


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
    # Half the bar is what confirming asks for.
    rows_of = rules_for(compared, times, bar / 2 if widen else None)
    rules, compared["ruled"] = list(rows_of), compared.index.isin([row for rows in rows_of.values() for row in rows])
    sizes = size_verdicts(everything, compared, bar)
    notes += open_questions(compared, sizes, trust_single_repeat) + _cautions(rules, compared, times)
    return Decision(sorted(rules, key=lambda rule: -rule.ranks), notes, sizes, system_lines(everything), everything)


def _cautions(rules: list[Rule], compared: pd.DataFrame, times: pd.DataFrame) -> list[str]:
    """What an operator must hear before using the rules."""
    notes = ll128_warning(rules)
    for key, rows in compared[compared.ruled & (compared.mean_gain < 0)].groupby([*GROUP, "choice"]):
        row = rows.loc[rows.mean_gain.idxmin()]
        notes.append(
            f"The {row.choice} rule for {Group(*key[:3]).describe()} leaves out a slow repeat as an accident. With it, "
            f"its mean at {format_size(row.bytes)} is {math.exp(-row.mean_gain):.2f}× slower than the automatic "
            "choice's; measure more repeats before relying on it."
        )
    hosts = times[times.hosts != ""].groupby([*GROUP, "choice"]).hosts.unique().to_dict()
    for group, choice in dict.fromkeys((Group(rule.collective, rule.nodes, rule.ranks), rule.choice) for rule in rules):
        own, automatic = ({*hosts.get((*group, name), ())} for name in (choice, AUTO))
        if own and automatic and own.isdisjoint(automatic):
            notes.append(
                f"For {group.describe()}, {choice} ran on {min(own)} and the automatic choice on {min(automatic)}, so "
                "the gain may be the hosts'. Confirm the rule."
            )
    return notes


def _tested(
    compared: pd.DataFrame, bar: float, trust_single: bool, automatic: dict[Group, dict[int, str]]
) -> pd.DataFrame:
    """Adds `level`, `proven`, what would keep a proven gain from being a rule (`own`, `two_levels`), and `wins`."""
    half = compared.choice.str.contains(AUTO)
    level = FALSE_RULE_RATE / (~half).groupby([compared[key] for key in SIZE]).transform("sum").clip(lower=1)
    unlikely = chance(compared.gain / compared.error, compared.freedom) < level
    # The slack keeps a gain of exactly min_gain from failing on rounding.
    proven = (compared.gain >= bar - 1e-9) & (unlikely | (compared.error.isna() & trust_single))
    chosen = {(*group, size, choice) for group, ran in automatic.items() for size, choice in ran.items()}
    own = pd.MultiIndex.from_frame(compared[[*GROUP, "bytes", "choice"]]).isin(chosen)
    two_levels = on_two_levels(compared, bar)
    wins = proven & ~(own | half | two_levels)
    return compared.assign(level=level, proven=proven, own=own, two_levels=two_levels, wins=wins)
