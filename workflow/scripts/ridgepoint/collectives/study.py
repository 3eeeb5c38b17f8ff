"""The first step: fill results/collectives/logs, by measuring, from the user's logs, an archive or the recording."""

import logging
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ridgepoint.collectives import freshness, paths, plan
from ridgepoint.collectives.build import tuning_file
from ridgepoint.collectives.logfiles import log_files
from ridgepoint.collectives.patch import original
from ridgepoint.collectives.proposal import is_edited, keep_copy
from ridgepoint.collectives.rules import read_qz
from ridgepoint.collectives.runner import Job, publish, run_jobs
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.site import Site
from ridgepoint.core.assets import VERSION
from ridgepoint.core.files import copy, digest, read_json, write_json, write_text
from ridgepoint.errors import RidgepointError
from ridgepoint.store.caption import RECORDED
from ridgepoint.store.unpack import unpacked

log = logging.getLogger(__name__)

NOT_A_FABRIC = (
    "The ranks shared one GPU in time slices, each posing as a node, so these timings do not describe a fabric."
)


def caption(study: dict[str, Any]) -> str:
    if study["origin"] == "logs":
        return "Logs measured elsewhere"
    start = f"{RECORDED}: study" if study["origin"] == "recording" else "Study"
    return f"{start} {study['name']} on {study['hardware']}"


def measure(settings: Settings) -> None:
    log.info(plan.summary(settings))
    # A bad rule or an unfamiliar tree is refused before the hours of measuring, not after.
    if paths.QZ.exists():
        read_qz(paths.QZ)
    if settings.source_tree:
        original(tuning_file(settings))
    site = Site(settings)
    _clear_output()
    store = _open_store(site)
    jobs = [Job(launch, store / "baseline") for launch in plan.baseline(settings)]
    run_jobs(site, jobs)
    publish(jobs, paths.LOGS)
    hardware = f"one {site.card.name}" if site.card else f"{len(site.hosts)} × {settings.ranks_per_node} GPUs"
    _describe(settings, "measured", store.name, hardware)


def take_logs(settings: Settings) -> None:
    files = [file.absolute() for file in log_files(map(Path, settings.logs))]
    _clear_output()
    top = os.path.commonpath([os.path.normpath(file.parent) for file in files])
    for file in files:
        name = os.path.relpath(file, top)
        copy(file, paths.LOGS / (name if file.suffix.lower() in (".log", ".out") else f"{name}.log"))
    _describe(settings, "logs", "", "")


def replay(settings: Settings) -> None:
    study = _adopt(settings, paths.RECORDING, f"# {RECORDED}\n", {"origin": "recording"})
    log.warning("%s. There is no GPU here, and `collectives:` in the config names no hosts.", caption(study))


def take_archive(settings: Settings) -> None:
    with unpacked(Path(settings.archive or "")) as folder:
        if not (folder / paths.OUT.name / paths.STUDY.name).is_file():
            raise RidgepointError(f"{settings.archive} holds no collectives study; leave `source` unset to make one")
        _adopt(settings, folder / paths.OUT.name, "", {})


def _adopt(settings: Settings, folder: Path, qz_heading: str, changes: dict[str, str]) -> dict[str, Any]:
    """Take a finished study's evidence and rules. The rest is derived again, and its plugin is not taken."""
    _clear_output()
    for file in [*folder.glob("logs/**/*"), *folder.glob("confirm/**/*"), folder / paths.CONFIRMATION.name]:
        if file.is_file():
            copy(file, paths.OUT / file.relative_to(folder))
    if (folder / paths.QZ.name).is_file() and not paths.QZ.exists():
        write_text(paths.QZ, qz_heading + (folder / paths.QZ.name).read_text("utf-8-sig", errors="replace"))
    study = read_json(folder / paths.STUDY.name) | changes | {"request": freshness.measuring(settings)}
    write_json(paths.STUDY, study)
    return study


def store_key(site: Site) -> str:
    return digest(site.identity())[:12]


def _open_store(site: Site) -> Path:
    """The folder of launches made under these very conditions, or a new one."""
    key = store_key(site)
    if store := next(paths.STORE.glob(f"*-{key}"), None):
        log.info("Continuing %s", store)
        return store
    store = paths.STORE / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{key}"
    write_json(store / "conditions.json", site.identity())
    log.info("No earlier launch has these settings, program and hardware; starting %s", store)
    return store


def _describe(settings: Settings, origin: str, name: str, hardware: str) -> None:
    sweep = {key: getattr(settings, key) for key in ("datatype", "iterations", "warmup", "repeats", "launcher")}
    study = {"format_version": 1, "ridgepoint": VERSION, "origin": origin, "name": name, "hardware": hardware}
    study |= {"shared_gpu": bool(settings.shared_gpu_ranks), "settings": sweep if origin == "measured" else {}}
    write_json(paths.STUDY, study | {"request": freshness.measuring(settings)})


def _clear_output() -> None:
    """Leave nothing of another study, except the user's own edit of qz.txt."""
    stale = set(paths.OWN_FILES)
    if is_edited(paths.QZ):
        saved = keep_copy(paths.QZ, paths.STORE)
        if RECORDED in paths.QZ.read_text(errors="replace"):
            log.info("%s belonged to the bundled recording; it is now %s", paths.QZ, saved)
        else:
            stale.remove(paths.QZ)
    for path in stale:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
