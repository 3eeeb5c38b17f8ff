"""The last thing that a run prints: what it made, and how to take it home."""

import platform
import shlex
from collections import Counter
from pathlib import Path

from ridgepoint.store import manifest
from ridgepoint.store.run import RESULTS


def summary() -> str:
    listing = (RESULTS / manifest.NAME).read_text(encoding="utf-8")
    listed = manifest.listed_hashes(listing)
    # A study can hold thousands of logs.
    in_folders = Counter(name.split("/")[0] for name in listed if "/" in name)
    lines = [line for line in listing.splitlines() if not (line.startswith("✓") and "/" in line)]
    lines += [f"✓ {folder + '/':<24} {count} files, listed in {manifest.NAME}" for folder, count in in_folders.items()]
    archive = Path((RESULTS / "logs" / "stamped_archive").read_text(encoding="utf-8")).absolute()
    lines += [
        "",
        f"Copy the archive home:  scp {shlex.quote(f'{platform.node()}:{archive}')} .",
        f"Redraw from it there:   snakemake all --config source={archive.name}   (installed: ridgepoint run all ...)",
    ]
    if reports := [name for name in listed if name.endswith(".ncu-rep")]:
        lines.append(f"Open a profile:         ncu-ui {RESULTS / reports[-1]}   (Nsight Compute needs no GPU for it)")
    return "\n".join(lines)
