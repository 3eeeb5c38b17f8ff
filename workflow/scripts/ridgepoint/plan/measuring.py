"""A GPU stage as its rule runs it: measure what the run lacks, then show the run's files under results/."""

import logging
from dataclasses import replace

from ridgepoint.core.files import read_json
from ridgepoint.plan.show import show, stored_name
from ridgepoint.plan.stage import KERNEL, Stage, Step
from ridgepoint.plan.targets import Targets
from ridgepoint.store.request import PREFLIGHT, REQUEST, Request
from ridgepoint.store.run import Run, profile_file, require_current_run

log = logging.getLogger(__name__)


def complete(stage: Stage, request: Request, kernel: str = "") -> None:
    run, settings = require_current_run(), request.settings or {}
    if request.action == "measure":
        file = stored_name(stage.files[0].replace(KERNEL, kernel), request.options)
        # The first profile's job takes the others too, since starting ncu is slow.
        kernels = _unprofiled(run, request) if kernel else []
        if run.has(file) and kernel not in kernels and file not in request.redo_profiles:
            log.info("Run %s already has %s", run.name, file)
        else:
            from ridgepoint.measure.session import open_session

            arguments: list[object] = [kernels] if kernel else []
            if stage.step == Step.PROFILE:
                arguments.append(read_json(PREFLIGHT)["ncu_refusal"])
            with open_session(run, request.options) as session:
                # The request adds the setting of a stage that is newer than the run.
                stage.function()(replace(session, settings=settings | session.settings), *arguments)
    show(run, stage, request.options, kernel)


def _unprofiled(run: Run, request: Request) -> list[str]:
    def is_wanted(kernel: str) -> bool:
        path = run.folder / profile_file(kernel)
        return not path.exists() or (kernel in request.redo_profiles and path.stat().st_mtime < REQUEST.stat().st_mtime)

    return list(filter(is_wanted, Targets.of(request.targets).profiled(run.identity()["settings"]["profiled"])))
