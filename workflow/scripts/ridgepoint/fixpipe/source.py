"""A measurement file, and what is known of it before it is read."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.core.limits import read_text
from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe.scenario import Scenario, ScenarioTable, choose_scenario, folder_name

EXAMPLE = Path(__file__).resolve().parent / "example"
FOLDERS, FILES = "perf_data_*", "perf_result_scenario*.csv"
LARGEST_FILE_MIB = 32
# Each has an entry in the comparison's legend.
MOST_FILES = 100


@dataclass(frozen=True)
class Source:
    file: Path
    scenario: Scenario
    warnings: list[str]
    known_mhz: dict[str, float]  # by scenario

    @property
    def label(self) -> str:
        """Enough to tell runs apart, without putting the user's folders on a figure."""
        return str(Path(folder_name(self.file), self.file.name))

    @property
    def made_up(self) -> bool:
        return self.file.resolve().parent == EXAMPLE

    @property
    def origin(self) -> str:
        if self.made_up:
            return f"Made-up example, not measured on any hardware: {self.file.name}"
        return f"Measurements from {self.label}"

    @property
    def heading(self) -> str:
        """How its report starts, which also tells whose an earlier report is."""
        return f"Fixpipe roofline, {self.scenario.title}\n{self.origin}"

    def read(self) -> str:
        return read_text(self.file, LARGEST_FILE_MIB)


def open_source(file: Path, known: ScenarioTable, scenario: str | None = None, head: float | None = None) -> Source:
    if file.is_dir():
        raise RidgepointError(f"{file} is a folder; name a CSV file in it")
    if not file.exists():
        raise RidgepointError(f"{file}: no such file")
    known_mhz = {number: settings["mhz"] for number, settings in known.items()}
    return Source(file, *choose_scenario(file, known, scenario, head), known_mhz)


def latest_file() -> Path:
    """The last file by name in the last folder by name that has one."""
    found = [file for file in Path().glob(f"{FOLDERS}/{FILES}") if file.is_file()]
    if not found:
        raise RidgepointError(f"no file matches ./{FOLDERS}/{FILES}; name one, as in `ridgepoint fixpipe FILE.csv`")
    return max(found, key=lambda file: file.parts)


def distinct_names(files: list[Path]) -> list[str]:
    """The file's own name; where that is shared, with its folder's; where that is too, with a number."""
    stems = Counter(file.stem.casefold() for file in files)
    names: dict[str, str] = {}
    for file in files:
        wanted = file.stem if stems[file.stem.casefold()] == 1 else f"{folder_name(file)}_{file.stem}"
        name = base = re.sub(r"[^A-Za-z0-9_.-]+", "_", wanted).lstrip(".-")[-100:] or "_"
        number = 1
        while name.casefold() in names:
            number += 1
            name = f"{base}_{number}"
        names[name.casefold()] = name
    return list(names.values())
