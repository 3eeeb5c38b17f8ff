"""The first step: fill results/collectives/logs, by measuring, from the user's logs, an archive or the recording."""

import logging
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

from ridgepoint.collectives import freshness, plan
from ridgepoint.collectives.cluster.launch_queue import Job, publish, run_jobs
from ridgepoint.collectives.cluster.library_build import tuning_file
from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.logs.log_files import log_files
from ridgepoint.collectives.receipts import Study
from ridgepoint.collectives.rules.proposal import is_edited, keep_copy
from ridgepoint.collectives.rules.qz import read_qz
from ridgepoint.collectives.rules.tuning_cc import original
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study_files import (
    CONFIRM_LOGS,
    LOGS,
    OUT,
    PATCH,
    QZ,
    RECORDING,
    STORE,
    Files,
)
from ridgepoint.core.files import copy, digest, write_json, write_text
from ridgepoint.errors import RidgepointError
from ridgepoint.store.caption import RECORDED
from ridgepoint.store.unpack import unpacked

log = logging.getLogger(__name__)


def measure(settings: Settings, files: Files) -> None:
    log.info(plan.summary(settings))
    # A bad rule or an unfamiliar tree is refused before the hours of measuring, not after.
    if QZ.exists():
        read_qz(QZ)
    if settings.source_tree:
        original(tuning_file(settings))
    site = Site(settings)
    _clear_output(files)
    store = _open_store(site)
    jobs = [Job(launch, store / "baseline") for launch in plan.baseline(settings)]
    run_jobs(site, jobs)
    publish(jobs, LOGS)
    hardware = f"one {site.card.name}" if site.card else f"{len(site.hosts)} × {settings.ranks_per_node} GPUs"
    sweep = {key: getattr(settings, key) for key in ("datatype", "iterations", "warmup", "repeats", "launcher")}
    request = freshness.measuring(settings)
    Study("measured", store.name, hardware, bool(settings.shared_gpu_ranks), sweep, request=request).write(files.study)


def take_logs(settings: Settings, files: Files) -> None:
    logs = [file.absolute() for file in log_files(map(Path, settings.logs))]
    _clear_output(files)
    top = os.path.commonpath([os.path.normpath(file.parent) for file in logs])
    for file in logs:
        name = os.path.relpath(file, top)
        copy(file, LOGS / (name if file.suffix.lower() in (".log", ".out") else f"{name}.log"))
    Study("logs", request=freshness.measuring(settings)).write(files.study)


def replay(settings: Settings, files: Files) -> None:
    study = _adopt(settings, files, RECORDING)
    log.warning("%s. There is no GPU here, and `collectives:` in the config names no hosts.", study.caption)


def take_archive(settings: Settings, files: Files) -> None:
    with unpacked(Path(settings.archive or "")) as folder:
        if not (folder / OUT.name / files.study.name).is_file():
            raise RidgepointError(f"{settings.archive} holds no collectives study; leave `source` unset to make one")
        _adopt(settings, files, folder / OUT.name)


def _adopt(settings: Settings, files: Files, folder: Path) -> Study:
    """Take a finished study's evidence and rules. The rest is derived again, and its plugin is not taken."""
    _clear_output(files)
    for file in [*folder.glob("logs/**/*"), *folder.glob("confirm/**/*"), folder / files.confirmation.name]:
        if file.is_file():
            copy(file, OUT / file.relative_to(folder))
    if (folder / QZ.name).is_file() and not QZ.exists():
        heading = f"# {RECORDED}\n" if folder == RECORDING else ""
        write_text(QZ, heading + (folder / QZ.name).read_text("utf-8-sig", errors="replace"))
    study = Study.read(folder / files.study.name)
    study.request, study.origin = freshness.measuring(settings), "recording" if folder == RECORDING else study.origin
    study.write(files.study)
    return study


def store_key(site: Site) -> str:
    return digest(site.identity())[:12]


def _open_store(site: Site) -> Path:
    """The folder of launches made under these very conditions, or a new one."""
    key = store_key(site)
    if store := next(STORE.glob(f"*-{key}"), None):
        log.info("Continuing %s", store)
        return store
    store = STORE / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{key}"
    write_json(store / "conditions.json", site.identity())
    log.info("No earlier launch has these settings, program and hardware; starting %s", store)
    return store


def _clear_output(files: Files) -> None:
    """Leave nothing of another study, except the user's own edit of qz.txt."""
    stale = {*files, LOGS, QZ, CONFIRM_LOGS, PATCH} - {files.plugin}
    if is_edited(QZ):
        saved = keep_copy(QZ, STORE)
        if RECORDED in QZ.read_text(errors="replace"):
            log.info("%s belonged to the bundled recording; it is now %s", QZ, saved)
        else:
            stale.remove(QZ)
    for path in stale:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
