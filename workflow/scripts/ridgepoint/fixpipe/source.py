"""A measurement file, and what is known of it before it is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe.scenario import Scenario, choose_scenario, folder_name

EXAMPLE = Path(__file__).resolve().parent / "example"
FOLDERS, FILES = "perf_data_*", "perf_result_scenario*.csv"
LARGEST_FILE_MIB = 32


@dataclass(frozen=True)
class Source:
    file: Path
    scenario: Scenario
    warnings: list[str]

    @property
    def label(self) -> str:
        """Enough to tell runs apart, without putting the user's folders on a figure."""
        return str(Path(folder_name(self.file), self.file.name))

    @property
    def made_up(self) -> bool:
        return self.file.resolve().parent == EXAMPLE

    def read(self) -> str:
        with self.file.open("rb") as opened:
            content = opened.read((LARGEST_FILE_MIB << 20) + 1)
        if len(content) > LARGEST_FILE_MIB << 20:
            raise RidgepointError(f"the file is over the limit of {LARGEST_FILE_MIB} MiB; split it")
        return content.decode("utf-8-sig", errors="replace")


def open_source(file: Path, known: dict[str, Any], scenario: str | None = None, head: float | None = None) -> Source:
    if file.is_dir():
        raise RidgepointError(f"{file} is a folder; name a CSV file in it")
    if not file.exists():
        raise RidgepointError(f"{file}: no such file")
    return Source(file, *choose_scenario(file, known, scenario, head))


def latest_file() -> Path:
    """The last file by name in the last folder by name that has one."""
    found = [file for file in Path().glob(f"{FOLDERS}/{FILES}") if file.is_file()]
    if not found:
        raise RidgepointError(f"no file matches ./{FOLDERS}/{FILES}; name one, as in `ridgepoint fixpipe FILE.csv`")
    return max(found, key=lambda file: file.parts)
