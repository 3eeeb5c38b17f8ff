"""The times of a table that can be compared: for each collective and rank count, those of one system."""

import pandas as pd

from ridgepoint.collectives.logs.system import System, common_system
from ridgepoint.collectives.logs.times_table import CONTEXT
from ridgepoint.collectives.proposal import SYSTEM_REMARK
from ridgepoint.collectives.vocabulary import AUTO, GROUP, Group, completed, join_choice

SYSTEM = list(System._fields)


def alike(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The times, with a column `choice`, and what was left out. `parse` leaves out the same, but tables get joined."""
    times = table[table.bytes > 0].assign(**{column: "" for column in CONTEXT if column not in table})
    choices = times[["collective", "algo", "proto"]].drop_duplicates()
    named = [completed(collective, join_choice(algo, proto)) for collective, algo, proto in choices.to_numpy()]
    times = times.merge(choices.assign(choice=pd.Series(named, choices.index, "str")))

    notes, unlike_rows = [], []
    several = times.drop_duplicates([*GROUP, *SYSTEM]).loc[lambda systems: systems.duplicated(GROUP), GROUP]
    mixed = pd.MultiIndex.from_frame(times[GROUP]).isin(list(several.itertuples(index=False)))
    for key, own in times[mixed].groupby(GROUP):
        common = common_system(zip(map(System._make, own[SYSTEM].to_numpy()), own.choice == AUTO, strict=True))
        for fields, rows in own.groupby(SYSTEM):
            if unlike := System(*fields).unlike(common):
                names = ", ".join(sorted(set(rows.choice)))
                notes.append(f"{Group(*key).describe()}: a measurement of {names} is not used: {unlike}.")
                unlike_rows += list(rows.index)
    return times.drop(unlike_rows), notes


def system_lines(times: pd.DataFrame) -> list[str]:
    """Each system that the times came from, with its hosts."""
    lines = []
    for (gpu, library), own in times.groupby(["gpu", "library"]):
        how = (" or ".join(sorted(set(own[column]) - {""})) for column in SYSTEM[2:])
        hosts = own.hosts[own.ranks.idxmax()]
        if described := System(gpu, library, *how).describe():
            lines.append(SYSTEM_REMARK + described + (f"; hosts {hosts}" if hosts else ""))
    return lines
