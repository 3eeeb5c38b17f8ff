"""From a table of times to rules."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ridgepoint.collectives.decide.gains import GROUP, SIZE, chance, gains
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.rules.qz import Rule
from ridgepoint.collectives.vocabulary import AUTO, COLLECTIVES, split_choice

# The chance that a size with no true gain gets a rule. Its forced choices share it.
FALSE_RULE_RATE = 0.002
# A winner this many standard errors behind the best is as good, and may carry a range on.
TIE_ERRORS = 2.0


@dataclass
class Decision:
    rules: list[Rule]
    notes: list[str]


def decide(
    table: pd.DataFrame,
    min_gain: float,
    trust_single_repeat: bool = False,
    automatic: dict[Group, dict[int, str]] | None = None,
) -> Decision:
    """`automatic` is what the library chose by itself, where known: a rule for that choice would change nothing."""
    times = with_choice(table[table.collective.isin(list(COLLECTIVES)) & (table.bytes > 0)])
    compared = gains(times)
    # A rule names both halves of a choice.
    compared = compared[~compared.choice.str.contains(AUTO)]
    if compared.empty:
        return Decision([], ["Nothing to compare: no size has times for both the automatic choice and a forced one."])

    rivals = compared.groupby(SIZE).gain.transform("size")
    supported = chance(compared.gain / compared.error, compared.freedom) < FALSE_RULE_RATE / rivals
    single = compared.error.isna()
    # The slack keeps a gain of exactly min_gain from failing on rounding.
    winners = compared[(compared.gain >= math.log1p(min_gain) - 1e-9) & (supported | (single & trust_single_repeat))]

    rules = []
    for key, sizes in winners.groupby(GROUP):
        group = Group(key[0], int(key[1]), int(key[2]))
        own_choice = sizes.bytes.map((automatic or {}).get(group, {}))
        rules += _ranges(group, sizes[sizes.choice != own_choice])
    notes = [_single_repeat_note(int(single.sum()), len(single), trust_single_repeat)] if single.any() else []
    return Decision(sorted(rules, key=lambda rule: -rule.ranks), notes)


def with_choice(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(choice=(table.algo + "-" + table.proto).replace(f"{AUTO}-{AUTO}", AUTO))


def _ranges(group: Group, winners: pd.DataFrame) -> list[Rule]:
    """From the smallest winning size on, take the choice that stays among the best for the most sizes in a row."""
    behind = winners.groupby("step").gain.transform("max") - winners.gain
    best: dict[int, dict[str, Any]] = {}
    for row in winners[behind <= TIE_ERRORS * winners.error.fillna(0)].itertuples():
        best.setdefault(row.step, {})[row.choice] = row

    def stretch(step: int, choice: str) -> list[Any]:
        rows: list[Any] = []
        while choice in best.get(step + len(rows), {}):
            rows.append(best[step + len(rows)][choice])
        return rows

    rules, free = [], 0
    for step in sorted(best):
        if step >= free:
            stretches = (stretch(step, choice) for choice in best[step])
            rows = max(stretches, key=lambda rows: (len(rows), sum(row.gain for row in rows)))
            speedup = math.exp(sum(row.gain for row in rows) / len(rows))
            rules.append(Rule(*group, rows[0].bytes, rows[-1].bytes, *split_choice(rows[0].choice), speedup))
            free = step + len(rows)
    return rules


def _single_repeat_note(single: int, total: int, trusted: bool) -> str:
    outcome = (
        "Their rules are written as asked, and may be chance."
        if trusted
        else "They give no rule; measure again, or set --trust-single-repeat (config: `trust_single_repeat`)."
    )
    return f"Noise is unknown for {single} of {total} comparisons, which have only one repeat. {outcome}"
