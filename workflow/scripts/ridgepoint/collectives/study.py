"""The first step: fill results/collectives/logs, by measuring, from the user's logs, or from the recording."""

import logging
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ridgepoint import __version__
from ridgepoint.collectives import freshness, paths, plan
from ridgepoint.collectives.build import tuning_file
from ridgepoint.collectives.logfiles import log_files
from ridgepoint.collectives.patch import original
from ridgepoint.collectives.proposal import is_edited, keep_copy
from ridgepoint.collectives.runner import Job, publish, run_jobs
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.site import Site
from ridgepoint.files import copy, digest, read_json, write_json, write_text

log = logging.getLogger(__name__)

RECORDED = "Bundled recording, not measured on this machine"
NOT_A_FABRIC = "The ranks shared one GPU in time slices, so these timings do not describe a fabric."


def caption(study: dict[str, Any]) -> str:
    if study["origin"] == "logs":
        return "Logs measured elsewhere"
    start = f"{RECORDED}: study" if study["origin"] == "recording" else "Study"
    return f"{start} {study['name']} on {study['hardware']}"


def measure(settings: Settings) -> None:
    log.info(plan.summary(settings))
    if settings.source_tree:
        # An unfamiliar tree is refused before the hours of measuring, not after.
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
    _clear_output()
    for folder in (paths.LOGS, paths.CONFIRM_LOGS):
        for file in (paths.RECORDING / folder.name).rglob("*.log"):
            copy(file, paths.OUT / file.relative_to(paths.RECORDING))
    copy(paths.RECORDING / paths.CONFIRMATION.name, paths.CONFIRMATION)
    if not paths.QZ.exists():
        write_text(paths.QZ, f"# {RECORDED}\n{(paths.RECORDING / paths.QZ.name).read_text()}")
    study = read_json(paths.RECORDING / paths.STUDY.name) | {"origin": "recording"}
    write_json(paths.STUDY, study | {"request": freshness.measuring(settings)})
    log.warning("%s. There is no GPU here, and `collectives:` in the config names no hosts.", caption(study))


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
    study = {"format_version": 1, "ridgepoint": __version__, "origin": origin, "name": name, "hardware": hardware}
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
