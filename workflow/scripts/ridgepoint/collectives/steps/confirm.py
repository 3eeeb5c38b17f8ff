"""Measuring again with the rules applied, beside fresh launches without them.

The baseline cannot be the control: a rule was chosen because it beat those very launches, luck included.
"""

import logging
import shutil
from collections import Counter
from pathlib import Path

from ridgepoint.collectives import freshness, plan
from ridgepoint.collectives.cluster.launch_queue import Job, outstanding, publish, run_jobs
from ridgepoint.collectives.cluster.library_build import build_folder, build_plugin, built_library, tuning_file
from ridgepoint.collectives.cluster.one_launch import Tuning
from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.logs.job_sizes import job_messages
from ridgepoint.collectives.plan import Group, Launch
from ridgepoint.collectives.receipts import Confirmation, Study
from ridgepoint.collectives.rules.qz import read_qz
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.rules.safety import runnable
from ridgepoint.collectives.rules.tuner_conf import conf_line, format_conf
from ridgepoint.collectives.rules.tuning_cc import original, patch_file
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.steps.baseline import store_key
from ridgepoint.collectives.steps.further_sizes import for_untouched_rules, named_sizes
from ridgepoint.collectives.study_files import CONFIRM_LOGS, QZ, STORE, Files
from ridgepoint.collectives.vocabulary import AUTO
from ridgepoint.core.files import digest, write_text
from ridgepoint.errors import RidgepointError

log = logging.getLogger(__name__)

ARMS = ["control", "tuned"]


def confirm(settings: Settings, files: Files, may_launch: bool = True) -> None:
    request, rules, study = freshness.confirming(settings), runnable(read_qz(QZ)), Study.read(files.study)
    store, trials = STORE / study.name, _trials(settings, study, rules)
    messages = job_messages(settings.job_log_paths) if settings.job_logs and trials else Counter()
    named = {group: named_sizes(settings, group, own, messages) if own else [] for group, own in trials.items()}
    arms = {group: _arms(settings, files, study, group, own) for group, own in trials.items()}
    spans = {group: _spans(settings, study, group, own, named[group]) for group, own in trials.items()}
    jobs = [
        Job(Launch(group, AUTO, repeat, span), *arms[group][arm])
        for repeat in plan.rounds(settings)
        for group in trials
        for span in spans[group]
        for arm in plan.rotated(ARMS, repeat)
    ]
    if outstanding(settings, jobs)[0]:
        if not may_launch:
            raise RidgepointError("the rules changed while the workflow ran; run it again to confirm them on the nodes")
        if not (settings.source_tree or files.plugin.exists()):
            build_plugin(files.plugin)
        log.info("Rules to confirm: %d.", sum(map(len, trials.values())))
        site = _site_as_before(settings, store, rules)
        # The control is what the site's jobs get today.
        site.environment |= study.tuner_variables
        run_jobs(site, jobs)

    shutil.rmtree(CONFIRM_LOGS, ignore_errors=True)
    for arm in ARMS:
        publish([job for job in jobs if job.folder.name == arm], CONFIRM_LOGS / arm)
    tried = [
        group._asdict() | {"rules": list(map(conf_line, own)), "named": named[group]} for group, own in trials.items()
    ]
    method = "patch" if settings.source_tree else "plugin"
    Confirmation(method, tried, request=request).write(files.confirmation)


def _trials(settings: Settings, study: Study, rules: list[Rule]) -> dict[Group, list[Rule]]:
    """The groups to launch, each with its rules. Where the plugin displaces a tuner, it changes every group."""
    trials = {}
    for group in plan.groups(settings):
        nodes = study.library_nodes.get(str(group.ranks), group.nodes)
        trials[group] = [rule for rule in rules if rule.applies_to(group.collective, nodes, group.ranks)]
    displaces = study.tuners and not settings.source_tree and any(trials.values())
    return {group: own for group, own in trials.items() if own or displaces}


def _spans(
    settings: Settings, study: Study, group: Group, rules: list[Rule], named: list[int]
) -> list[tuple[int, int] | None]:
    """The whole sweep, and a launch for each further size."""
    missed = for_untouched_rules(group, rules, [*settings.sizes, *named]) if study.format_version > 1 else []
    return [None, *((size, size) for size in sorted({*named, *missed} - {*settings.sizes}))]


def _arms(
    settings: Settings, files: Files, study: Study, group: Group, rules: list[Rule]
) -> dict[str, tuple[Path, Tuning | None]]:
    """Launches are filed by the rules that apply to them, so that editing one rule repeats only its own."""
    if settings.source_tree:
        means = [build_folder(settings).name, original(tuning_file(settings))]
    else:
        means = [freshness.PLUGIN_METHOD]
    means += sorted(map("=".join, study.tuner_variables.items()))
    folder = STORE / study.name / "confirm" / digest([group, sorted(map(conf_line, rules)), means])[:12]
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
