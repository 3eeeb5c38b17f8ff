"""The first step: time every case, then the sizes around the edges of the rules that this gives."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from ridgepoint.collectives import freshness, plan
from ridgepoint.collectives.cluster.launch_queue import Job, publish, run_jobs
from ridgepoint.collectives.cluster.library_build import tuning_file
from ridgepoint.collectives.cluster.node_links import ask_nodes, rates_in
from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.decide import decide
from ridgepoint.collectives.logs.gather import Collected, collect
from ridgepoint.collectives.logs.job_sizes import job_messages
from ridgepoint.collectives.patch import original
from ridgepoint.collectives.plan import Launch
from ridgepoint.collectives.qz import read_qz
from ridgepoint.collectives.receipts import Study
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.steps.adopt import clear_output
from ridgepoint.collectives.steps.further_sizes import edge_launches
from ridgepoint.collectives.study_files import LOGS, QZ, STORE, Files
from ridgepoint.core.files import write_json, write_text

log = logging.getLogger(__name__)


def measure(settings: Settings, files: Files) -> None:
    log.info(plan.summary(settings))
    # A bad rule or an unfamiliar tree is refused before the hours of measuring, not after.
    if QZ.exists():
        read_qz(QZ)
    if settings.source_tree:
        original(tuning_file(settings))
    if settings.job_logs:
        job_messages(settings.job_log_paths)
    site = Site(settings)
    clear_output(files)
    store = _open_store(site)
    found = _launch(site, store, plan.baseline(settings))
    for _ in range(settings.refine):
        rules = decide(found.table, settings.min_gain, settings.trust_single_repeat, found.automatic, widen=False).rules
        if launches := edge_launches(settings, rules, found.table):
            log.info("Refining the edges of %d rules.", len(rules))
            found = _launch(site, store, launches)

    hardware = f"one {site.card.name}" if site.card else f"{len(site.hosts)} × {settings.ranks_per_node} GPUs"
    sweep = {key: getattr(settings, key) for key in ("datatype", "iterations", "warmup", "repeats", "launcher")}
    shared = bool(settings.shared_gpu_ranks)
    study = Study("measured", store.name, hardware, shared, sweep, request=freshness.measuring(settings))
    if not (study.shared_gpu or (settings.gpu_link_gbps and settings.network_gbps)):
        if not (store / "links.txt").exists():
            write_text(store / "links.txt", ask_nodes(site))
        study.links, study.notes = rates_in((store / "links.txt").read_text("utf-8"))
    counted = dict(zip(found.table.ranks.tolist(), found.table.nodes.tolist(), strict=True))
    study.library_nodes = {
        str(ranks): counted[ranks] for nodes, ranks in plan.layouts(settings) if counted.get(ranks, nodes) != nodes
    }
    study.tuner_variables = site.tuner_variables
    study.tuners = [*found.tuners, *(value for value in site.tuner_variables.values() if value.lower() != "none")]
    study.write(files.study)


def _launch(site: Site, store: Path, launches: list[Launch]) -> Collected:
    """Make those that the store lacks, and read all of the study's logs."""
    jobs = [Job(launch, store / "baseline") for launch in launches]
    run_jobs(site, jobs)
    publish(jobs, LOGS)
    return collect([LOGS])


def _open_store(site: Site) -> Path:
    """The folder of launches made under these very conditions, or a new one."""
    key = site.key()
    if store := next(STORE.glob(f"*-{key}"), None):
        log.info("Continuing %s", store)
        return store
    store = STORE / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{key}"
    write_json(store / "conditions.json", site.identity())
    log.info("No earlier launch has these settings, program and hardware; starting %s", store)
    return store
