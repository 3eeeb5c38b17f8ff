"""Making the files directly under results/ show one run."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from ridgepoint.core.files import atomic, copy, read_json
from ridgepoint.errors import RidgepointError
from ridgepoint.plan.targets import DERIVED
from ridgepoint.store import run as store
from ridgepoint.store.journal import PARTIAL, whole_lines
from ridgepoint.store.run import RESULTS, Run

log = logging.getLogger(__name__)

EMPTY = {"copies.csv": f"{store.COPIES_HEADER}\n", "clocks.csv": f"{store.CLOCKS_HEADER}\n"}


def shown_files(folder: Path, settings: dict[str, Any] | None, options: dict[str, Any]) -> dict[str, str]:
    """Each file under results/ that shows the run in `folder`, with its name there."""
    if not settings:
        return {"run.json": "run.json"}
    optional = {name: name for name in map(store.report_file, settings["profiled"])}
    optional["random_shapes.txt"] = store.random_shapes_file(options["random_shapes"])
    present = {name: stored for name, stored in optional.items() if (folder / stored).exists()}
    return {name: name for name in store.measured_files(settings)} | present


def is_shown(run: Run, options: dict[str, Any]) -> bool:
    contents = _contents(run, options)
    return all((RESULTS / name).is_file() and (RESULTS / name).read_bytes() == contents[name] for name in contents)


def show(run: Run, options: dict[str, Any]) -> None:
    clear_other_run(run)
    for name, content in _contents(run, options).items():
        with atomic(RESULTS / name) as scratch:
            scratch.write_bytes(content)
    for study in store.STUDY_FOLDERS:
        if (run.folder / study).is_dir():
            if (RESULTS / study).exists():
                log.info("%s is left as it is; the archive's is in %s", RESULTS / study, run.folder / study)
            else:
                shutil.copytree(run.folder / study, RESULTS / study)


def show_files(run: Run, *names: str) -> None:
    for name in names:
        if run.has(name):
            copy(run.folder / name, RESULTS / name)


def show_report(run: Run, kernel: str) -> None:
    if not run.has(store.report_file(kernel)):
        reason = read_json(RESULTS / store.profile_file(kernel))["reason"]
        raise RidgepointError(f"run {run.name} has no report of {kernel}: {reason}. The target `reprofile` tries again")
    show_files(run, store.report_file(kernel))


def clear_other_run(run: Run) -> None:
    """Remove what shows another run, so that two are never seen side by side. Their own folders keep it."""
    shown = RESULTS / "logs" / "shown_run"
    if shown.exists() and shown.read_text() == run.name:
        return
    names = {*store.TIMING_FILES, *DERIVED, "copies.csv", "manifest.txt", "run.tgz"} - {"sass.txt"}
    for pattern in (*names, "prof_*.json", "prof_*.ncu-rep", "random_shapes.txt", "random_shapes.csv"):
        for path in RESULTS.glob(pattern):
            path.unlink()
    with atomic(shown) as scratch:
        scratch.write_text(run.name)


def _contents(run: Run, options: dict[str, Any]) -> dict[str, bytes]:
    files = shown_files(run.folder, run.identity().get("settings"), options)
    return {name: _content(run, stored) for name, stored in files.items()}


def _content(run: Run, name: str) -> bytes:
    """For what an unfinished run lacks: the rows that it got to, or none."""
    if run.has(name):
        return (run.folder / name).read_bytes()
    if run.has(name + PARTIAL):
        return whole_lines((run.folder / (name + PARTIAL)).read_bytes())
    if name.startswith("prof_"):
        kernel = name.removeprefix("prof_").removesuffix(".json")
        return json.dumps(store.profile_record(kernel, "failed", "the run ended before this profile")).encode()
    return EMPTY.get(name, "").encode()
