"""A stage must not outlive its Snakemake: it would keep the GPU, and write among the next invocation's files."""

import os
import threading
from contextlib import suppress

import psutil

WORKFLOW_PID = "RIDGEPOINT_WORKFLOW_PID"


def end_with_workflow() -> None:
    if pid := os.environ.pop(WORKFLOW_PID, None):
        threading.Thread(target=_watch, args=(int(pid),), daemon=True).start()


def _watch(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).wait()
    descendants = [str(process.pid) for process in psutil.Process().children(recursive=True)]
    # This process goes first, or it could record the death of its profiler as a kernel's failure.
    os.execvp("sh", ["sh", "-c", 'kill "$@" 2>/dev/null; exit 1', "sh", *descendants])
