"""qz.txt belongs to the user once they edit it. A checksum in the file tells whether they have."""

from pathlib import Path

from ridgepoint.collectives.qz import EXAMPLE, TEXT_LIMIT, format_qz
from ridgepoint.collectives.rules import Rule
from ridgepoint.core.files import copy, digest, sha256, write_text
from ridgepoint.core.limits import read_text

SEAL = "# Checksum, by which an edit is recognised and kept: "
GIVEN = "# A copy of `collectives.rules`. Edit that file, not this one."
SYSTEM_REMARK = "System: "


def write_proposal(path: Path, rules: list[Rule], remarks: list[str]) -> None:
    comments = [*remarks, "One rule a line, under its rank count's heading. Sizes are inclusive. For example:", EXAMPLE]
    body = format_qz(rules, comments)
    write_text(path, _seal(body) + body)


def is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    first, newline, body = read_text(path, TEXT_LIMIT).partition("\n")
    return first + newline != _seal(body)


def systems_in(path: Path) -> list[str]:
    """The remarks that say which system the rules came from."""
    remarks = (line.removeprefix("#").strip() for line in read_text(path, TEXT_LIMIT).splitlines())
    return [remark for remark in remarks if remark.startswith(SYSTEM_REMARK)]


def keep_copy(path: Path, folder: Path) -> Path:
    kept = folder / f"qz.edited-{sha256(path)[:8]}.txt"
    copy(path, kept)
    return kept


def _seal(body: str) -> str:
    return f"{SEAL}{digest(body)[:12]}\n"
