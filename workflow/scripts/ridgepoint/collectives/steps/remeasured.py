"""The confirming launches as one table: at each size, what ran without and with the rules, and the gain."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ridgepoint.collectives.decide.gains import gains, intervals
from ridgepoint.collectives.launch_record import Record
from ridgepoint.collectives.logs.gather import collect
from ridgepoint.collectives.receipts import RuledGroup
from ridgepoint.collectives.vocabulary import AUTO, GROUP, Group, least_size

SHOWN = [*GROUP, "bytes", "named", "rule", "ran_before", "ran_after", "speedup", "speedup_low", "speedup_high"]


@dataclass
class Remeasured:
    """One collective and rank count."""

    group: Group
    rules: list[str]  # lines of tuner.conf
    records: list[Record]  # of the launches with rules
    sizes: pd.DataFrame

    @property
    def failure(self) -> Record | None:
        return next((record for record in self.records if record.status != "ok"), None)


def read_remeasured(folder: Path, groups: list[RuledGroup]) -> Iterator[Remeasured]:
    control, tuned = (collect([folder / arm]) for arm in ("control", "tuned"))
    both = pd.concat([control.table.assign(choice=AUTO), tuned.table.assign(choice="tuned")], ignore_index=True)
    compared = gains(both)
    compared = compared.join(intervals(compared))
    for ruled in groups:
        # A study has one node count for each rank count. The logs have the library's, and the receipt the hosts'.
        sizes = compared[(compared.collective == ruled.collective) & (compared.ranks == ruled.ranks)]
        group, unit = Group(ruled.collective, ruled.nodes, ruled.ranks), least_size(ruled.collective, ruled.ranks)
        seen = group._replace(nodes=max(sizes.nodes, default=0))
        sizes = sizes.assign(
            named=[any(0 <= named - size < unit for named in ruled.named) for size in sizes.bytes],
            rule=[_choice_at(size, ruled.rules) for size in sizes.bytes],
            ran_before=[control.automatic.get(seen, {}).get(size, "") for size in sizes.bytes],
            ran_after=[tuned.automatic.get(seen, {}).get(size, "") for size in sizes.bytes],
        )
        logs = set((folder / "tuned" / f"np{ruled.ranks}").rglob(f"{ruled.collective}.*"))
        records = [record for path, record in tuned.records if path in logs]
        yield Remeasured(group, ruled.rules, records, sizes)


def shown(groups: list[Remeasured]) -> pd.DataFrame:
    timed = [again.sizes[SHOWN] for again in groups if len(again.sizes)]
    return pd.concat(timed) if timed else pd.DataFrame(columns=SHOWN)


def _choice_at(size: int, lines: list[str]) -> str:
    rules = (line.split(",") for line in lines)
    return next((f"{algo}-{proto}" for _, first, last, algo, proto, *_ in rules if int(first) <= size <= int(last)), "")
