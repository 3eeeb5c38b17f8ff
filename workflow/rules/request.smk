# Decides, while parsing, what this invocation is to do.

import inspect

from filelock import FileLock, Timeout

from ridgepoint.store import request as requests
from ridgepoint.store import run as store
from ridgepoint.plan.decide import decide
from ridgepoint.plan.targets import Targets
from ridgepoint.plan.slurm import allocation
from ridgepoint.plan.slurm import jobs as slurm_jobs


def command_line():
    """Snakemake hands its targets and executor to the workflow only after parsing, so ask its caller."""
    callers = (frame.frame.f_locals["args"] for frame in inspect.stack(0) if frame.function == "args_to_api")
    arguments = next(callers, None)
    if arguments is None:
        return [], False, False
    on_cluster = workflow.remote_exec or arguments.executor not in (None, "local", "dryrun", "touch")
    return arguments.targets, on_cluster, arguments.dryrun


def take_folder():
    """Empty, or why the folder is not ours. Unlike Snakemake's own lock, this one ends with its process."""
    requests.STATE.mkdir(parents=True, exist_ok=True)
    try:
        FOLDER_LOCK.acquire(timeout=0)
    except Timeout:
        return "another ridgepoint workflow is running in this folder; wait for it, or use another folder"
    if left := " ".join(slurm_jobs.live_jobs()):
        busy = f"Slurm job {left}, from an earlier command in this folder, has not ended"
        if DRY_RUN or not ON_CLUSTER:
            return f"{busy}; wait for it, or end it with `scancel {left}`"
        logger.warning(f"{busy}. Waiting for it, to go on from what it measures; `scancel {left}` ends it.")
        slurm_jobs.wait_for_jobs()
    slurm_jobs.SUBMITTED.unlink(missing_ok=True)
    return ""


def start():
    if FOLDER_BUSY:
        raise RidgepointError(FOLDER_BUSY)
    if ON_CLUSTER:
        slurm_jobs.SUBMITTED.touch()


def relay_from_jobs():
    for line in slurm_jobs.messages():
        logger.warning(line)


def with_modules(command):
    return allocation.loading(config["slurm"]["modules"] if ON_CLUSTER else []) + command


def make_request():
    request = decide(config, TARGETS, ON_CLUSTER)
    if not FOLDER_BUSY:
        request.save()
    for notice in request.notices:
        logger.warning(notice)
    return request


GIVEN_TARGETS, ON_CLUSTER, DRY_RUN = command_line()
TARGETS = Targets.of(GIVEN_TARGETS)
FOLDER_LOCK = FileLock(requests.STATE / "lock", thread_local=False)
FOLDER_BUSY = or_exit(take_folder) if workflow.is_main_process else ""
# A cluster job parses the workflow again, on other hardware and halfway through the run.
REQUEST = or_exit(make_request) if workflow.is_main_process else requests.Request.load()
PROFILED = REQUEST.settings["profiled"] if REQUEST.settings else []

ONE_GPU = allocation.one_gpu(config["slurm"])
# For the one rule that carries the whole job's wall time.
ONE_GPU_TIMED = ONE_GPU | {"runtime": config["slurm"]["minutes"]}


onstart:
    or_exit(start)
