"""Where one file's report, figures and table go."""

import os
from pathlib import Path
from typing import NamedTuple

from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe.header import find_header
from ridgepoint.fixpipe.scenario import folder_name

ENDING = "_fixpipe_roofline"


class Outputs(NamedTuple):
    txt: Path
    png: Path
    pdf: Path
    csv: Path

    @classmethod
    def under(cls, prefix: str) -> "Outputs":
        return cls(*(Path(f"{prefix}.{suffix}") for suffix in cls._fields))


def choose_outputs(file: Path, prefix: str | None) -> Outputs:
    """A prefix that names only a folder gets the default name. No output replaces measurements."""
    if not prefix or prefix.endswith(os.sep) or prefix in (os.curdir, os.pardir):
        prefix = str(Path(prefix or "", folder_name(file) + ENDING))
    outputs = Outputs.under(prefix)
    if _holds_measurements(outputs.csv, file):
        outputs = outputs._replace(csv=Path(f"{prefix}_table.csv"))
    for path in outputs:
        if path.is_dir() or _holds_measurements(path, file):
            raise RidgepointError(f"{path} is a folder or holds measurements; choose another prefix with --output")
    return outputs


def _holds_measurements(path: Path, file: Path) -> bool:
    if not path.is_file():
        return False
    if path.samefile(file):
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as opened:
        try:
            find_header(opened.readlines(1 << 16))
        except RidgepointError:
            return False
    return True
