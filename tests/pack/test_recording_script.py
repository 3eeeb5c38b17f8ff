"""benchmarks/record.py, on a made-up run."""

import runpy
import tarfile
from pathlib import Path

from made_up_run import write_run
from ridgepoint.store.run import Run

pack = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "record.py"))["pack"]


def test_it_leaves_out_the_runs_own_archive_and_pythons_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = Run("made-up-0")
    write_run(run.folder)
    run.archive.write_bytes(b"all of it again")
    (run.folder / "prof_k0.ncu-rep").write_bytes(b"ncu /a/b/python3 -P -m ridgepoint")
    pack(run, tmp_path / "recording.tar.xz")
    with tarfile.open(tmp_path / "recording.tar.xz") as tar:
        assert "made-up-0/timing.txt" in tar.getnames() and not [name for name in tar.getnames() if ".tgz" in name]
        assert tar.extractfile("made-up-0/prof_k0.ncu-rep").read() == b"ncu      python3 -P -m ridgepoint"
