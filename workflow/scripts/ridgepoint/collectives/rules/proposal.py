"""qz.txt belongs to the user once they edit it. A checksum in the file tells whether they have."""

from pathlib import Path

from ridgepoint.collectives.rules.qz import EXAMPLE, Rule, format_qz
from ridgepoint.core.files import copy, digest, sha256, write_text

SEAL = "# Checksum, by which an edit is recognised and kept: "


def write_proposal(path: Path, rules: list[Rule], remarks: list[str]) -> None:
    comments = [*remarks, "One rule a line, under its rank count's heading. Sizes are inclusive. For example:", EXAMPLE]
    body = "".join(f"# {' '.join(comment.split())}\n" for comment in comments) + format_qz(rules)
    write_text(path, _seal(body) + body)


def is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    first, newline, body = path.read_text("utf-8", errors="replace").partition("\n")
    return first + newline != _seal(body)


def keep_copy(path: Path, folder: Path) -> Path:
    kept = folder / f"qz.edited-{sha256(path)[:8]}.txt"
    copy(path, kept)
    return kept


def _seal(body: str) -> str:
    return f"{SEAL}{digest(body)[:12]}\n"
