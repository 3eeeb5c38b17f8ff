"""A GPU stage as its rule runs it: measure what the run lacks, then show the run's files under results/."""

import logging
import os
from dataclasses import replace

from ridgepoint.core.files import read_json
from ridgepoint.plan.job import Job
from ridgepoint.plan.show import show, stored_name
from ridgepoint.plan.stage import Step, for_kernels
from ridgepoint.plan.stages import maker_of
from ridgepoint.plan.targets import Targets
from ridgepoint.store.request import PREFLIGHT, REQUEST, Request
from ridgepoint.store.run import Run, profile_file, require_current_run

log = logging.getLogger(__name__)


def complete(job: Job) -> None:
    run, request, output = require_current_run(), job.request, next(iter(job.outputs))
    stage, settings = maker_of(output), request.settings or {}
    assert stage
    kernel = next((kernel for kernel in settings["profiled"] if output == profile_file(kernel)), "")
    if request.action == "measure":
        file = stored_name(output, request.options)
        # The first profile's job takes the others too, since starting ncu is slow.
        kernels = _unprofiled(run, request) if kernel else []
        if run.has(file) and kernel not in kernels and file not in request.redo_profiles:
            log.info("Run %s already has %s", run.name, file)
        else:
            from ridgepoint.measure.session import open_session

            arguments: list[object] = [kernels] if kernel else []
            if stage.step == Step.PROFILE:
                arguments.append(read_json(job.inputs[PREFLIGHT.name])["ncu_refusal"])
                # Snakemake passes on the rule's `threads: 0`, which libraries refuse or take for "all cores".
                os.environ |= {name: "1" for name, n in os.environ.items() if name.endswith("_THREADS") and n == "0"}
            with open_session(run, request.options) as session:
                # The request adds the setting of a stage that is newer than the run.
                stage.function()(replace(session, settings=settings | session.settings), *arguments)
    show(run, job, for_kernels(stage.extras, [kernel]))


def _unprofiled(run: Run, request: Request) -> list[str]:
    def is_wanted(kernel: str) -> bool:
        path = run.folder / profile_file(kernel)
        return not path.exists() or (kernel in request.redo_profiles and path.stat().st_mtime < REQUEST.stat().st_mtime)

    return list(filter(is_wanted, Targets.of(request.targets).profiled(run.identity().settings["profiled"])))
