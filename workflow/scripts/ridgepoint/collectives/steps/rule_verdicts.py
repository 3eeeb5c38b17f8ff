"""What measuring again says of each rule: whether it took effect, what it gained, and whether it stays."""

import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.decide.gains import GROUP, chance, gains
from ridgepoint.collectives.launch_record import Record
from ridgepoint.collectives.logs.gather import Collected, collect
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.receipts import Confirmation
from ridgepoint.collectives.rules.qz import Rule, conf_line
from ridgepoint.collectives.vocabulary import AUTO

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


class Remeasured:
    def __init__(self, folder: Path, receipt: Confirmation) -> None:
        self.tried = {Group(*(entry[key] for key in GROUP)): entry["rules"] for entry in receipt.groups}
        self.control, self.tuned = (collect([folder / arm] if self.tried else []) for arm in ("control", "tuned"))
        both = pd.concat([self.control.table.assign(choice=AUTO), self.tuned.table.assign(choice="tuned")])
        self.gains = dict(list(gains(both.reset_index(drop=True)).groupby(GROUP)))
        self.records: dict[tuple[str, str], list[Record]] = {}
        for path, record in self.tuned.records:
            self.records.setdefault((path.name.partition(".")[0], path.parent.name), []).append(record)

    def judge(self, rule: Rule, min_gain: float, trust_single_repeat: bool) -> Verdict:
        line = conf_line(rule)
        group = next((group for group, lines in self.tried.items() if line in lines), None)
        if not group:
            return Verdict(rule, "not measured: no launch had this rule")
        records = self.records.get((group.collective, f"np{group.ranks}"), [])
        if failure := next((record for record in records if record.status != "ok"), None):
            return Verdict(rule, f"the launch with rules {failure.reason}")
        sizes = self.gains.get(group)
        if sizes is None or (sizes := sizes[sizes.bytes.between(rule.min_bytes, rule.max_bytes)]).empty:
            return Verdict(rule, "not measured: no time for a size in its range")

        before, after = (_ran(arm, group, list(sizes.bytes)) for arm in (self.control, self.tuned))
        took_effect = "unknown" if not after else "yes" if after == [rule.choice] != before else "no"
        if took_effect == "no":
            verdict = "the library chooses this anyway" if after == [rule.choice] else "the library overrode it"
        else:
            verdict = _by_gain(sizes, min_gain, trust_single_repeat)
        speedup = math.exp(sizes.gain.mean())
        return Verdict(rule, verdict, speedup, " ".join(before), " ".join(after), took_effect, _loaded(records, group))


def _by_gain(sizes: pd.DataFrame, min_gain: float, trust_single_repeat: bool) -> str:
    # Half the bar, or a rule just over it would be dropped as often as kept.
    bar, gain = math.log1p(min_gain) / 2, sizes.gain.mean()
    if gain < bar:
        return "slower" if gain < -bar else "no gain"
    if sizes.error.isna().any():
        return KEPT if trust_single_repeat else "noise is unknown with one repeat"
    if ((sizes.gain < -bar) & (chance(-sizes.gain / sizes.error, sizes.freedom) < CHANCE / len(sizes))).any():
        return "slower at some sizes"
    # The sizes of one launch share its luck, so their errors do not average out.
    return KEPT if chance(gain / sizes.error.mean(), sizes.freedom.min()) < CHANCE else "gain within noise"


def _ran(arm: Collected, group: Group, sizes: list[int]) -> list[str]:
    ran = arm.ran.get((group, AUTO), {})
    return sorted({ran[size] for size in sizes if size in ran})


def _loaded(records: list[Record], group: Group) -> str:
    trace = next((record.trace for record in records if record.trace), None)
    if not trace:
        return ""
    what = "rebuilt library" if trace.library_ranks else f"plugin (interface {trace.plugin_interface})"
    # A wrapper's own processes may load the library too.
    return f"{what} in {min(trace.library_ranks or trace.plugin_ranks, group.ranks)} of {group.ranks} ranks"
