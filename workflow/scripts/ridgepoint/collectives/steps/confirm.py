"""Measuring again with the rules applied, beside fresh launches without them.

The baseline cannot be the control: a rule was chosen because it beat those very launches, luck included.
"""

import logging
import shutil
from pathlib import Path

from ridgepoint.collectives import freshness, plan
from ridgepoint.collectives.cluster.launch_queue import Job, outstanding, publish, run_jobs
from ridgepoint.collectives.cluster.library_build import build_folder, build_plugin, built_library, tuning_file
from ridgepoint.collectives.cluster.one_launch import Tuning
from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.plan import Group, Launch
from ridgepoint.collectives.receipts import Confirmation, Study
from ridgepoint.collectives.rules.qz import Rule, conf_line, format_conf, read_qz
from ridgepoint.collectives.rules.tuning_cc import original, patch_file
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.steps.baseline import store_key
from ridgepoint.collectives.study_files import (
    CONFIRM_LOGS,
    QZ,
    STORE,
    Files,
)
from ridgepoint.collectives.vocabulary import AUTO
from ridgepoint.core.files import digest, write_text
from ridgepoint.errors import RidgepointError

log = logging.getLogger(__name__)

ARMS = ["control", "tuned"]


def confirm(settings: Settings, files: Files, may_launch: bool = True) -> None:
    request, rules = freshness.confirming(settings), read_qz(QZ)
    store = STORE / Study.read(files.study).name
    trials = {group: [rule for rule in rules if rule.applies_to(*group)] for group in plan.groups(settings)}
    trials = {group: own for group, own in trials.items() if own}
    arms = {group: _arms(settings, files, store, group, own) for group, own in trials.items()}
    jobs = [
        Job(Launch(group, AUTO, repeat), *arms[group][arm])
        for repeat in plan.rounds(settings)
        for group in trials
        for arm in plan.rotated(ARMS, repeat)
    ]
    if outstanding(settings, jobs)[0]:
        if not may_launch:
            raise RidgepointError("the rules changed while the workflow ran; run it again to confirm them on the nodes")
        if not (settings.source_tree or files.plugin.exists()):
            build_plugin(files.plugin)
        log.info("Rules to confirm: %d.", sum(map(len, trials.values())))
        run_jobs(_site_as_before(settings, store, rules), jobs)

    shutil.rmtree(CONFIRM_LOGS, ignore_errors=True)
    for arm in ARMS:
        publish([job for job in jobs if job.folder.name == arm], CONFIRM_LOGS / arm)
    tried = [group._asdict() | {"rules": list(map(conf_line, own))} for group, own in trials.items()]
    method = "patch" if settings.source_tree else "plugin"
    Confirmation(method, tried, request=request).write(files.confirmation)


def _arms(
    settings: Settings, files: Files, store: Path, group: Group, rules: list[Rule]
) -> dict[str, tuple[Path, Tuning | None]]:
    """Launches are filed by the rules that apply to them, so that editing one rule repeats only its own."""
    if settings.source_tree:
        means = [build_folder(settings).name, original(tuning_file(settings))]
    else:
        means = [freshness.PLUGIN_METHOD]
    folder = store / "confirm" / digest([group, sorted(map(conf_line, rules)), means])[:12]
    write_text(conf := folder / "tuner.conf", format_conf(rules))
    tuning = Tuning(library=built_library(settings)) if settings.source_tree else Tuning(files.plugin, conf)
    return {"control": (folder / "control", None), "tuned": (folder / "tuned", tuning)}


def _site_as_before(settings: Settings, store: Path, rules: list[Rule]) -> Site:
    if settings.source_tree and patch_file(tuning_file(settings), rules, dry_run=True):
        raise RidgepointError(
            f"{QZ} or {tuning_file(settings)} changed after the build; run `snakemake collectives` again"
        )
    site = Site(settings)
    if not store.name.endswith(store_key(site)):
        raise RidgepointError(
            f"the GPU, the program or an NCCL, RCCL or UCX variable differs from {store / 'conditions.json'}. Restore "
            "it, or measure a new baseline with `snakemake collectives --forcerun collectives_measure`"
        )
    return site
