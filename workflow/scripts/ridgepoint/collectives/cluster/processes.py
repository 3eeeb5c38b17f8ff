"""Running the site's programs: in the environment of its modules, and under a timeout."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ridgepoint.collectives.study_files import BUILD
from ridgepoint.errors import RidgepointError

# `module` is a shell function, and the names reach it as arguments, never as code.
LOAD = """
{ type module >/dev/null 2>&1 || . /etc/profile; module purge && module load "$@"; } >&2 && env -0
"""
# How long a launcher gets to take down its ranks on other hosts.
GRACE_S = 10


def with_modules(modules: list[str]) -> dict[str, str]:
    """This process's environment, after `module purge` and loading `modules`, if there are any."""
    if not modules:
        return dict(os.environ)
    done = subprocess.run(["bash", "-c", LOAD, "bash", *modules], capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise RidgepointError(f"could not load the modules {', '.join(modules)} ({said}); check `collectives.modules`")
    return dict(entry.partition("=")[::2] for entry in os.fsdecode(done.stdout).split("\0") if entry)


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """In the work folder, which every host can reach."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=BUILD.absolute(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def supervise(command: list[str], env: dict[str, str], scratch: Path, limit_s: float) -> tuple[int | None, str, str]:
    """The exit status, or None after the timeout; the output; and the errors, apart so that none lands inside a row.

    Nothing is left running, also when we are interrupted.
    """
    files, status = (scratch / "output", scratch / "errors"), None
    with files[0].open("wb") as output, files[1].open("wb") as errors:
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
    try:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(limit_s)
    finally:
        if process.poll() is None:
            # Open MPI puts each rank in a process group of its own, so they are found by descent.
            descendants = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
            for descendant in descendants:
                with suppress(psutil.Error):
                    descendant.kill()
            process.kill()
            process.wait()
    return status, files[0].read_text(errors="replace"), files[1].read_text(errors="replace")
