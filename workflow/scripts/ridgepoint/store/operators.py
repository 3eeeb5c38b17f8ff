"""Where a run keeps the config's `operators`."""

import re
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.core.files import read_json

INDEX = "operators.json"  # the libraries' versions, and each operator's candidates and cases
PROFILES = "operator_profiles.json"  # the status of each profile
VERDICTS = {"ok": "right", "imprecise": "imprecise", "unclear": "unclear", "declined": "unclear"}


@dataclass(frozen=True)
class Index:
    libraries: dict[str, str]  # their versions
    folders: dict[str, Path]  # by operator


def read_index(top: Path) -> Index:
    """Empty if the run ended before it. An archive's names are trusted only as far as they are folders of ops/."""
    path = top / INDEX
    stored = read_json(path) if path.is_file() and path.stat().st_size else {"libraries": {}, "operators": {}}
    present = {records.parent.name: records.parent for records in top.glob("ops/*/timing.txt")}
    return Index(stored["libraries"], {name: present[name] for name in stored["operators"] if name in present})


def verdict_of(status: str) -> str:
    return VERDICTS.get(status, "wrong")


def folder_of(operator: str) -> str:
    return f"ops/{operator}"


def profile_stem(candidate: str, number: int) -> str:
    """A candidate's name may be a path. `number` is its place among its operator's."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", candidate)[-48:]
    return f"prof_{plain}" + (f"-{number}" if plain != candidate else "")
