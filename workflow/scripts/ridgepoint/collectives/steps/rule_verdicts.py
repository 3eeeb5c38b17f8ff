"""What measuring again says of each rule: whether it took effect, what it gained, and whether it stays."""

import math
from dataclasses import dataclass

import pandas as pd

from ridgepoint.collectives.decide.gains import chance, on_two_levels
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.rules.tuner_conf import conf_line
from ridgepoint.collectives.steps.remeasured import Trial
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


def judge(
    rules: list[Rule], trials: list[Trial], displaces: bool, min_gain: float, trust_single: bool
) -> list[Verdict]:
    """A plugin `displaces` the site's tuner for the whole job; harm anywhere then counts against every rule."""
    unruled = sum(int((trial.sizes.rule == "").sum()) for trial in trials if len(trial.sizes))
    harms = {trial.group: _harm(trial, min_gain, unruled) for trial in trials}
    anywhere = next(filter(None, harms.values()), "") if displaces else ""
    trial_of = {line: trial for trial in reversed(trials) for line in trial.rules}
    verdicts = []
    for rule in rules:
        if not (trial := trial_of.get(conf_line(rule))):
            verdicts.append(Verdict(rule, "not measured: no launch had this rule"))
            continue
        verdicts.append(verdict := _in_its_range(rule, trial, min_gain, trust_single))
        if verdict.verdict == KEPT:
            verdict.verdict = harms[trial.group] or anywhere or KEPT
    return verdicts


def _harm(trial: Trial, min_gain: float, unruled: int) -> str:
    """What the rules' mere presence does at the sizes that they leave alone."""
    if failure := next((record for record in trial.records if record.status != "ok"), None):
        return f"the launch of {trial.group.describe()} with rules {failure.reason}"
    if trial.sizes.empty:
        return ""
    sizes = trial.sizes[(trial.sizes.rule == "") & (trial.sizes.gain + trial.sizes.warm_up < -math.log1p(min_gain))]
    sure = chance(-sizes.gain / sizes.error, sizes.freedom) < CHANCE / 5 / max(unruled, 1)
    # With one repeat there is no test, but a changed choice is no noise.
    slower = sizes[sure | (sizes.error.isna() & (sizes.ran_before != sizes.ran_after))]
    if slower.empty:
        return ""
    row = slower.loc[slower.gain.idxmin()]
    change = f", as {row.ran_after} replaces {row.ran_before}" if row.ran_before != row.ran_after else ""
    return (
        f"slower outside the rules: {row.speedup:.2f}× for {trial.group.describe()} at {format_size(row.bytes)}{change}"
    )


def _in_its_range(rule: Rule, trial: Trial, min_gain: float, trust_single: bool) -> Verdict:
    if failure := next((record for record in trial.records if record.status != "ok"), None):
        return Verdict(rule, f"the launch with rules {failure.reason}")
    if trial.sizes.empty or (sizes := trial.sizes[trial.sizes.bytes.map(rule.covers)]).empty:
        return Verdict(rule, "not measured: no time for a size in its range")

    before, after = (sorted(set(ran) - {""}) for ran in (sizes.ran_before, sizes.ran_after))
    took_effect = "unknown" if not after else "yes" if after == [rule.choice] != before else "no"
    if took_effect == "no":
        verdict = "the library chooses this anyway" if after == [rule.choice] else "the library overrode it"
    else:
        verdict = _by_gain(sizes, min_gain, trust_single)
    ran, measured = (" ".join(before), " ".join(after)), format_range(sizes.bytes.min(), sizes.bytes.max())
    return Verdict(rule, verdict, math.exp(sizes.gain.mean()), *ran, took_effect, _loaded(trial), measured)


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


def _loaded(trial: Trial) -> str:
    trace, ranks = next((record.trace for record in trial.records if record.trace), None), trial.group.ranks
    if not trace:
        return ""
    what = "rebuilt library" if trace.library_ranks else f"plugin (interface {trace.plugin_interface})"
    # A wrapper's own processes may load the library too.
    return f"{what} in {min(trace.library_ranks or trace.plugin_ranks, ranks)} of {ranks} ranks"
