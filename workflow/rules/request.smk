# Decides, while parsing, what this invocation is to do.

import inspect

from filelock import FileLock, Timeout

from ridgepoint.runs import request as requests
from ridgepoint.runs import store
from ridgepoint.runs.decide import decide
from ridgepoint.runs.targets import Targets


def command_line():
    """Snakemake hands its targets and executor to the workflow only after parsing, so ask its caller."""
    callers = (frame.frame.f_locals["args"] for frame in inspect.stack(0) if frame.function == "args_to_api")
    arguments = next(callers, None)
    if arguments is None:
        return [], False
    return arguments.targets, arguments.executor not in (None, "local", "dryrun", "touch")


def take_folder():
    """Unlike Snakemake's own lock, this one ends with its process, so the same command resumes after a kill."""
    requests.STATE.mkdir(parents=True, exist_ok=True)
    lock = FileLock(requests.STATE / "lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return None
    return lock


def require_folder():
    if workflow.is_main_process and not FOLDER_LOCK:
        raise RidgepointError(
            "another ridgepoint workflow is running in this folder; wait for it, or use another folder"
        )


def make_request():
    request = decide(config, TARGETS, ON_CLUSTER)
    if FOLDER_LOCK:
        request.save()
    for notice in request.notices:
        logger.warning(notice)
    return request


GIVEN_TARGETS, ON_CLUSTER = command_line()
TARGETS = Targets.of(GIVEN_TARGETS)
FOLDER_LOCK = or_exit(take_folder) if workflow.is_main_process else None
# A cluster job parses the workflow again, on other hardware and halfway through the run.
REQUEST = or_exit(make_request) if workflow.is_main_process else requests.Request.load()
PROFILED = REQUEST.settings["profiled"] if REQUEST.settings else []


onstart:
    or_exit(require_folder)
