"""Scenarios, and which one a file belongs to. The Snakefile imports this, so it stays light."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ridgepoint.errors import RidgepointError

NAMED_SCENARIO = re.compile(r"scenario[ _-]?(\d+)", re.IGNORECASE)
LONGEST_HEAD = 10**9

# The config's `fixpipe.scenarios`: by number, the fields of a Scenario.
ScenarioTable = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Scenario:
    number: int
    parallel: int
    size: float
    head: float
    mhz: float
    dual: int = 1
    path: str = ""
    chip: str = ""

    @property
    def bytes_per_cycle(self) -> float:
        return self.parallel * self.size * self.dual

    @property
    def peak_gbps(self) -> float:
        return self.bytes_per_cycle * self.mhz / 1000

    @property
    def title(self) -> str:
        return f"scenario {self.number}" + (self.chip and f" ({self.chip})") + (self.path and f": {self.path}")


def choose_scenario(
    file: Path, known: ScenarioTable, requested: str | None = None, head: float | None = None
) -> tuple[Scenario, list[str]]:
    """The scenario of `file`, and a warning for each name that says otherwise."""
    claims = {
        "the scenario asked for": requested and re.sub(r"^0+(?=\d)", "", requested),
        "the file's name": _named_in(file.name),
        "the folder's name": _named_in(folder_name(file)),
    }
    stated = [(origin, number) for origin, number in claims.items() if number]
    listing = "".join(f"\n  {_scenario(number, known).title}" for number in sorted(known, key=int))
    if not stated:
        raise RidgepointError(
            f"{file}: neither its name nor its folder's holds `scenario<N>`. "
            f"Give --scenario, or `scenario:` in its config entry. The known ones are:{listing}"
        )
    origin, number = stated[0]
    if number not in known:
        raise RidgepointError(
            f"{file}: unknown scenario {number} ({origin}). "
            f"Add it to `fixpipe.scenarios` in the config, or choose a known one:{listing}"
        )
    scenario = _scenario(number, known)
    if head is not None:
        scenario = replace(scenario, head=head)
    if not 0 <= scenario.head <= LONGEST_HEAD:
        raise RidgepointError(f"the head overhead must be from 0 to {LONGEST_HEAD:,} cycles, not {scenario.head:g}")
    return scenario, [
        f"{origin} ({number}) contradicts {other}, which says scenario {said}; using scenario {number}"
        for other, said in stated[1:]
        if said != number
    ]


def folder_name(file: Path) -> str:
    """The folder's name as the user sees it: `..` is resolved, and a link such as `latest.csv` is not followed."""
    return Path(os.path.normpath(file.absolute())).parent.name


def _named_in(name: str) -> str | None:
    match = NAMED_SCENARIO.search(name)
    return str(int(match[1])) if match else None


def _scenario(number: str, known: ScenarioTable) -> Scenario:
    return Scenario(int(number), **known[number])
