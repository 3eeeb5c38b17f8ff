"""The config's `operators`, as a run's settings keep them."""

import os
from collections import Counter
from pathlib import Path
from typing import TypedDict

from ridgepoint.core.config import Config, existing_file, user_path
from ridgepoint.core.files import copy, digest, sha256
from ridgepoint.errors import RidgepointError
from ridgepoint.ops.pytorch.pairing import named_candidates
from ridgepoint.ops.pytorch.source import compile_file, with_helpers
from ridgepoint.ops.pytorch.subjects import COMPILED, Candidate


class Entry(TypedDict):
    name: str
    problem: str
    candidates: list[dict[str, str]]  # each one's name, file and function
    compile: bool
    profile: bool
    cases: list[str]
    hash: str


def operator_settings(configured: list[Config]) -> list[Entry]:
    """With a hash of each one's files, so that an edit makes `all` measure anew."""
    entries = list(map(_entry, configured))
    for name, count in Counter(entry["name"].casefold() for entry in entries).items():
        if count > 1:
            raise RidgepointError(f"config: two operators are named `{name}`; rename one")
    return entries


def candidates_of(entry: Entry) -> list[Candidate]:
    own = [Candidate(each["name"], Path(each["file"]), each["function"]) for each in entry["candidates"]]
    return [COMPILED] * entry["compile"] + own


def copy_sources(entry: Entry, folder: Path) -> None:
    """With the paths between them kept."""
    files = [file.resolve() for file in _files(entry)]
    top = os.path.commonpath([file.parent for file in files])
    for file in files:
        copy(file, folder / file.relative_to(top))


def _files(entry: Entry) -> list[Path]:
    files = [Path(entry["problem"]), *(Path(each["file"]) for each in entry["candidates"])]
    return list(dict.fromkeys(each for file in files for each in with_helpers(file)))


def _entry(configured: Config) -> Entry:
    problem = existing_file(configured["problem"], "operators.problem")
    compile_file(problem)
    places = [str(user_path(text, "operators.candidates")) for text in configured.get("candidates", [])]
    entry: Entry = {
        "name": configured["name"],
        "problem": str(problem),
        "candidates": [
            {"name": each.name, "file": str(each.file), "function": each.function}
            for each in named_candidates(problem, places)
        ],
        "compile": configured.get("compile", False),
        "profile": configured.get("profile", True),
        "cases": [str(case) for case in configured.get("cases", [])],
        "hash": "",
    }
    entry["hash"] = digest([sha256(file) for file in _files(entry)])
    return entry
