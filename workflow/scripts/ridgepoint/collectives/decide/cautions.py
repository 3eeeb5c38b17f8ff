"""What an operator must hear before using the rules, or when there are none."""

import math

import pandas as pd

from ridgepoint.collectives.decide.gains import GROUP
from ridgepoint.collectives.decide.size_verdicts import NOISY, ONE_SIDE, TWO_LEVELS
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.rules.safety import ll128_warning
from ridgepoint.collectives.vocabulary import AUTO, format_size


def of_decision(compared: pd.DataFrame, sizes: pd.DataFrame, trust_single_repeat: bool) -> list[str]:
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
    for verdict, why in {
        NOISY: "is too noisy",
        TWO_LEVELS: "has repeats on two levels",
        ONE_SIDE: "forces one side only",
    }.items():
        if len(rows := open_sizes[open_sizes.verdict == verdict]):
            row = rows.loc[rows.by_medians.idxmax()]
            notes.append(
                f"No rule at {len(rows)} of {len(sizes)} sizes, where the best choice {why}. For one, {row.best} at "
                f"{format_size(row.bytes)} for {Group(*row[GROUP]).describe()}: {row.reason}."
            )
    return notes


def of_rules(rules: list[Rule], compared: pd.DataFrame, times: pd.DataFrame) -> list[str]:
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
