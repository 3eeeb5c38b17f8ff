"""Pack the current run as the bundled recording. Run it in the work folder, after `snakemake all random_shapes`."""

import re
import shutil
import tempfile
from pathlib import Path

from ridgepoint.plan.archive import record
from ridgepoint.plan.decide import RECORDING
from ridgepoint.store.run import Run, require_current_run

INTERPRETERS_FOLDER = re.compile(rb"(?<= )/[\w./-]*/(?=python[\d.]* -P -m ridgepoint)")


def pack(run: Run, target: Path) -> None:
    """A profile holds its command. Where this machine keeps Python is blanked, which leaves the report's length."""
    with tempfile.TemporaryDirectory() as scratch:
        own_archive = shutil.ignore_patterns(run.archive.name)
        copy = shutil.copytree(run.folder, Path(scratch, run.folder.name), ignore=own_archive)
        for report in copy.rglob("*.ncu-rep"):
            report.write_bytes(INTERPRETERS_FOLDER.sub(lambda found: b" " * len(found[0]), report.read_bytes()))
        record(Run(str(copy)), target)  # an absolute name is its own folder


if __name__ == "__main__":
    pack(require_current_run(), RECORDING)
    print(f"{RECORDING}: {RECORDING.stat().st_size / 1e6:.2f} MB")
