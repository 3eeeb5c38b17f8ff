"""Starting a run, continuing one, or taking one from an archive."""

import logging
from pathlib import Path

from ridgepoint.core.files import copy, read_json, sha256, write_json
from ridgepoint.gpu.card import require_card
from ridgepoint.plan.show import clear_other_run, show_files
from ridgepoint.plan.targets import DERIVED
from ridgepoint.store import run as store
from ridgepoint.store.identity import changes, new_gpu_identity
from ridgepoint.store.request import PREFLIGHT, Request
from ridgepoint.store.run import RESULTS, RUNS, Run
from ridgepoint.store.unpack import unpacked

log = logging.getLogger(__name__)


def open_run(request: Request) -> None:
    run = _resumed(request) or _started(request)
    run.make_current()
    clear_other_run(run)
    show_files(run, "run.json")


def _resumed(request: Request) -> Run | None:
    if not request.resume:
        return None
    run = Run(request.resume, source=request.token)
    if changed := changes(run.identity(), require_card(), read_json(RESULTS / "build.json")["binary_hash"]):
        log.warning("warning: %s since run %s began. It is kept in %s, and a new run opens", changed, run.name, RUNS)
        return None
    log.info("Continuing run %s", run.name)
    return run


def _started(request: Request) -> Run:
    assert request.settings
    build, warnings = read_json(RESULTS / "build.json"), read_json(PREFLIGHT)["warnings"]
    identity = new_gpu_identity(require_card(), build, request.settings, warnings)
    run = Run(identity["name"], source=request.token)
    copy(RESULTS / "build" / store.BINARY, run.binary)
    for name in store.BUILD_FILES:
        copy(RESULTS / name, run.folder / name)
    write_json(run.folder / "run.json", identity)  # last, since it is what makes the folder a run
    log.info("Opened run %s", run.name)
    return run


def import_archive(archive: Path, origin: str) -> Run:
    with unpacked(archive) as folder:
        name = read_json(folder / "run.json")["name"]
        kept = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
        kept = [path for path in kept if str(path) not in (*DERIVED, "random_shapes.csv", "manifest.txt")]
        if not all(
            (RUNS / name / path).is_file() and sha256(RUNS / name / path) == sha256(folder / path) for path in kept
        ):
            name = store.unused_name(name)
            for path in sorted(kept, key=lambda path: str(path) == "run.json"):
                copy(folder / path, RUNS / name / path)
    run = Run(name, origin, sha256(archive))
    run.make_current()
    return run
