"""What the workflow makes of the config's `fixpipe` section. The Snakefile imports this, so it stays light."""

import glob
import re
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ridgepoint.core.files import digest, sha256
from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe.outputs import ENDING, Outputs
from ridgepoint.fixpipe.scenario import folder_name
from ridgepoint.fixpipe.source import EXAMPLE, Source, open_source

FOLDER = Path("results/fixpipe")
SUMMARY = FOLDER / "summary.csv"
COMPARISON = (FOLDER / "comparison.png", FOLDER / "comparison.pdf")
INDEX_PREFIX = ".made-"
# Each has an entry in the comparison's legend.
MOST_FILES = 100


@dataclass(frozen=True)
class Plan:
    # By the name that each one's outputs take.
    sources: dict[str, Source]
    fit: bool

    def index(self) -> Path:
        """Lists the products, for the next plan to remove. Its name changes with any input or setting."""
        inputs = [(name, sha256(source.file), asdict(source.scenario)) for name, source in self.sources.items()]
        return FOLDER / f"{INDEX_PREFIX}{digest([inputs, self.fit])[:16]}.json"

    @property
    def products(self) -> list[str]:
        each = [path for name in self.sources for path in (copy_of(name), *outputs_of(name))]
        return [str(path) for path in (SUMMARY, *COMPARISON, *each)]


def make_plan(settings: dict[str, Any]) -> Plan:
    sources: list[Source] = []
    for listed in settings["files"] or map(str, sorted(EXAMPLE.glob("*.csv"))):
        entry = listed if isinstance(listed, dict) else {"file": listed}
        scenario = str(entry["scenario"]) if "scenario" in entry else None
        for file in _files(entry["file"]):
            source = open_source(file, settings["scenarios"], scenario, entry.get("head_overhead"))
            if source not in sources:
                sources.append(source)
            if len(sources) > MOST_FILES:
                raise RidgepointError(f"config: `fixpipe.files` names over {MOST_FILES} files; narrow it")
    return Plan(dict(zip(_names([source.file for source in sources]), sources, strict=True)), settings["fit"])


def copy_of(name: str) -> Path:
    return FOLDER / "inputs" / f"{name}.csv"


def outputs_of(name: str) -> Outputs:
    return Outputs.under(str(FOLDER / (name + ENDING)))


def _files(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path))))  # noqa: PTH207 (may be absolute)
    if not (files := list(matches)):
        raise RidgepointError(f"config: `fixpipe.files`: no file matches {pattern}")
    for file in files:
        if file.resolve().is_relative_to(FOLDER.resolve()):
            raise RidgepointError(f"config: `fixpipe.files`: move {file} out of {FOLDER}, whose files get replaced")
    return files


def _names(files: list[Path]) -> list[str]:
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
