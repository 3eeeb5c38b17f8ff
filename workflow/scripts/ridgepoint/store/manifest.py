"""manifest.txt: every expected artifact with ✓, its size and SHA-256, or ✗ and why."""

import re
from pathlib import Path

from ridgepoint.core.files import sha256

NAME = "manifest.txt"
PRESENT = re.compile(r"✓ (.+?) +(\d+)  ([0-9a-f]{64})")

# An artifact's file, or the reason that there is none.
Artifacts = dict[str, Path | str]


def format_manifest(title: str, artifacts: Artifacts) -> str:
    lines = [
        f"✓ {name:<24} {item.stat().st_size:>10}  {sha256(item)}"
        if isinstance(item, Path)
        else f"✗ {name:<24} {' '.join(item.split())}"
        for name, item in artifacts.items()
    ]
    return "".join(f"{line}\n" for line in [f"# {title}", *lines])


def listed_hashes(manifest: str) -> dict[str, str]:
    return {match[1]: match[3] for line in manifest.split("\n") if (match := PRESENT.fullmatch(line))}
