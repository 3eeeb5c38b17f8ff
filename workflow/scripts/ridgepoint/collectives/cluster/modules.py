"""The environment that launches and builds run in."""

import os
import subprocess

from ridgepoint.errors import RidgepointError

# `module` is a shell function, and the names reach it as arguments, never as code.
LOAD = """
{ type module >/dev/null 2>&1 || . /etc/profile; module purge && module load "$@"; } >&2 && env -0
"""


def with_modules(modules: list[str]) -> dict[str, str]:
    """This process's environment, after `module purge` and loading `modules`, if there are any."""
    if not modules:
        return dict(os.environ)
    done = subprocess.run(["bash", "-c", LOAD, "bash", *modules], capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise RidgepointError(f"could not load the modules {', '.join(modules)} ({said}); check `collectives.modules`")
    return dict(entry.partition("=")[::2] for entry in os.fsdecode(done.stdout).split("\0") if entry)
