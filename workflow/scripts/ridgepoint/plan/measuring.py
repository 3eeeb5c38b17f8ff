"""The GPU stages as rules run them: measure what the run lacks, then show the run's files under results/."""

import logging
from collections.abc import Callable

from ridgepoint.core.files import copy, read_json
from ridgepoint.measure import limits, timing, verify
from ridgepoint.measure.profile.collect import profile
from ridgepoint.measure.session import Session, open_session
from ridgepoint.plan.show import show_files
from ridgepoint.store import run as store
from ridgepoint.store.request import PREFLIGHT, Request

log = logging.getLogger(__name__)

# The first file is the last to be written, so it marks the stage as finished.
STAGES: dict[str, tuple[Callable[[Session], None], tuple[str, ...]]] = {
    "verify": (verify.verify, ("verify.txt",)),
    "ceilings": (limits.measure_ceilings, ("ceilings.json",)),
    "timing": (timing.time_squares, ("timing.txt",)),
    "shapes": (timing.time_shapes, ("shapes.txt", "clocks.csv")),
    "retime": (timing.retime_winners, ("retime.txt",)),
    "copies": (limits.measure_copies, ("copies.csv",)),
}


def run_stage(name: str, request: Request) -> None:
    if name == "random_shapes":
        file = store.random_shapes_file(request.options["random_shapes"])
        copy(_complete(file, timing.time_random_shapes, request).folder / file, store.RESULTS / "random_shapes.txt")
    else:
        work, files = STAGES[name]
        show_files(_complete(files[0], work, request), *files)


def run_profile(kernel: str, request: Request) -> None:
    file, refusal = store.profile_file(kernel), read_json(PREFLIGHT)["ncu_refusal"]
    run = _complete(file, lambda session: profile(session, kernel, refusal), request, kernel in request.redo_profiles)
    show_files(run, store.report_file(kernel), file)


def _complete(file: str, work: Callable[[Session], None], request: Request, again: bool = False) -> store.Run:
    run = store.require_current_run()
    if run.has(file) and not again:
        log.info("Run %s already has %s", run.name, file)
    else:
        with open_session(run, request.options) as session:
            work(session)
    return run
