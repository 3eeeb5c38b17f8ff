"""The confirming launches as one table: at each size, what ran without and with the rules, and the gain."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.decide.gains import GROUP, gains, intervals
from ridgepoint.collectives.launch_record import Record
from ridgepoint.collectives.logs.gather import collect
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.receipts import Confirmation
from ridgepoint.collectives.vocabulary import AUTO, least_size

SHOWN = [*GROUP, "bytes", "named", "rule", "ran_before", "ran_after", "speedup", "speedup_low", "speedup_high"]


@dataclass
class Trial:
    """One collective and rank count."""

    group: Group
    rules: list[str]  # lines of tuner.conf
    records: list[Record] = field(default_factory=list)  # of the launches with rules
    sizes: pd.DataFrame = field(default_factory=pd.DataFrame)


def read_trials(folder: Path, receipt: Confirmation) -> list[Trial]:
    if not receipt.groups:
        return []
    control, tuned = (collect([folder / arm]) for arm in ("control", "tuned"))
    both = pd.concat([control.table.assign(choice=AUTO), tuned.table.assign(choice="tuned")], ignore_index=True)
    compared = gains(both)
    by_group = dict(list(compared.join(intervals(compared)).groupby(["collective", "ranks"])))

    # A study has one node count for each rank count. The logs have the library's, and the receipt the hosts'.
    trials = {}
    for entry in receipt.groups:
        key = entry["collective"], entry["ranks"]
        trial = trials[key] = Trial(Group(*(entry[name] for name in GROUP)), entry["rules"])
        if (sizes := by_group.get(key)) is not None:
            seen, unit = Group(*sizes[GROUP].iloc[0]), least_size(*key)
            trial.sizes = sizes.assign(
                named=[any(0 <= named - size < unit for named in entry.get("named", [])) for size in sizes.bytes],
                rule=[_choice_at(size, trial.rules) for size in sizes.bytes],
                ran_before=[control.automatic.get(seen, {}).get(size, "") for size in sizes.bytes],
                ran_after=[tuned.automatic.get(seen, {}).get(size, "") for size in sizes.bytes],
            )
    for path, record in tuned.records:
        ranks = re.match(r"np(\d+)", path.relative_to(folder / "tuned").parts[0])
        if ranks and (key := (path.name.partition(".")[0], int(ranks[1]))) in trials:
            trials[key].records.append(record)
    return list(trials.values())


def shown(trials: list[Trial]) -> pd.DataFrame:
    timed = [trial.sizes[SHOWN] for trial in trials if len(trial.sizes)]
    return pd.concat(timed) if timed else pd.DataFrame(columns=SHOWN)


def _choice_at(size: int, lines: list[str]) -> str:
    rules = (line.split(",") for line in lines)
    return next((f"{algo}-{proto}" for _, first, last, algo, proto, *_ in rules if int(first) <= size <= int(last)), "")
