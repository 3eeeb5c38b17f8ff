"""What measuring again says of each rule: whether it took effect, what it gained, and whether it stays."""

import math
from dataclasses import dataclass

import pandas as pd

from ridgepoint.collectives.decide.gains import chance, on_two_levels
from ridgepoint.collectives.rules import Rule, conf_line
from ridgepoint.collectives.steps.remeasured import Remeasured
from ridgepoint.collectives.vocabulary import format_range, format_size

KEPT = "kept"
# One test of a rule chosen beforehand needs less proof than a search through every size did.
CHANCE = 0.05


@dataclass
class Verdict:
    rule: Rule
    verdict: str
    speedup: float = math.nan
    ran_before: str = ""
    ran_after: str = ""
    took_effect: str = "unknown"
    loaded: str = ""
    measured: str = ""  # the part of its range that has times


def judge_rules(
    rules: list[Rule], groups: list[Remeasured], displaces: bool, min_gain: float, trust_single: bool
) -> list[Verdict]:
    """A plugin `displaces` the site's tuner for the whole job; harm anywhere then counts against every rule."""
    unruled = sum(int((again.sizes.rule == "").sum()) for again in groups)
    harms = {again.group: _harm(again, min_gain, unruled) for again in groups}
    anywhere = next(filter(None, harms.values()), "") if displaces else ""
    group_of = {line: again for again in reversed(groups) for line in again.rules}
    verdicts = []
    for rule in rules:
        if not (again := group_of.get(conf_line(rule))):
            verdicts.append(Verdict(rule, "not measured: no launch had this rule"))
            continue
        verdicts.append(verdict := _in_its_range(rule, again, min_gain, trust_single))
        if verdict.verdict == KEPT:
            verdict.verdict = harms[again.group] or anywhere or KEPT
    return verdicts


def _harm(again: Remeasured, min_gain: float, unruled: int) -> str:
    """What the rules' mere presence does at the sizes that they leave alone."""
    if again.failure:
        return f"the launch of {again.group.describe()} with rules {again.failure.reason}"
    sizes = again.sizes[(again.sizes.rule == "") & (again.sizes.gain + again.sizes.warm_up < -math.log1p(min_gain))]
    sure = chance(-sizes.gain / sizes.error, sizes.freedom) < CHANCE / 5 / max(unruled, 1)
    # With one repeat there is no test, but a changed choice is no noise.
    slower = sizes[sure | (sizes.error.isna() & (sizes.ran_before != sizes.ran_after))]
    if slower.empty:
        return ""
    row = slower.loc[slower.gain.idxmin()]
    change = f", as {row.ran_after} replaces {row.ran_before}" if row.ran_before != row.ran_after else ""
    where = f"{again.group.describe()} at {format_size(row.bytes)}"
    return f"slower outside the rules: {row.speedup:.2f}× for {where}{change}"


def _in_its_range(rule: Rule, again: Remeasured, min_gain: float, trust_single: bool) -> Verdict:
    if again.failure:
        return Verdict(rule, f"the launch with rules {again.failure.reason}")
    if (sizes := again.sizes[again.sizes.bytes.between(rule.min_bytes, rule.max_bytes)]).empty:
        return Verdict(rule, "not measured: no time for a size in its range")

    before, after = (sorted(set(ran) - {""}) for ran in (sizes.ran_before, sizes.ran_after))
    took_effect = "unknown" if not after else "yes" if after == [rule.choice] != before else "no"
    if took_effect == "no":
        verdict = "the library chooses this anyway" if after == [rule.choice] else "the library overrode it"
    else:
        verdict = _by_gain(sizes, min_gain, trust_single)
    ran, measured = (" ".join(before), " ".join(after)), format_range(sizes.bytes.min(), sizes.bytes.max())
    return Verdict(rule, verdict, math.exp(sizes.gain.mean()), *ran, took_effect, _loaded(again), measured)


def _by_gain(sizes: pd.DataFrame, min_gain: float, trust_single_repeat: bool) -> str:
    # Half the bar, or a rule just over it would be dropped as often as kept.
    bar, gain = math.log1p(min_gain) / 2, sizes.gain.mean()
    if gain < bar:
        return "slower" if gain < -bar else "no gain"
    if sizes.error.isna().any():
        return KEPT if trust_single_repeat else "noise is unknown with one repeat"
    if ((sizes.gain < -bar) & (chance(-sizes.gain / sizes.error, sizes.freedom) < CHANCE / len(sizes))).any():
        return "slower at some sizes"
    if on_two_levels(sizes, -bar).any() or sizes.mean_gain.mean() < 0:
        return "slower on average: some repeats are much slower than the rest"
    # The sizes of one launch share its luck, so their errors do not average out.
    return KEPT if chance(gain / sizes.error.mean(), sizes.freedom.min()) < CHANCE else "gain within noise"


def _loaded(again: Remeasured) -> str:
    trace, ranks = next((record.trace for record in again.records if record.trace), None), again.group.ranks
    if not trace:
        return ""
    what = "rebuilt library" if trace.library_ranks else f"plugin (interface {trace.plugin_interface})"
    # A wrapper's own processes may load the library too.
    return f"{what} in {min(trace.library_ranks or trace.plugin_ranks, ranks)} of {ranks} ranks"
