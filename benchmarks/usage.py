"""The time and memory that one `ridgepoint` command takes."""

import os
import subprocess
import sys
import time
from typing import Any, NamedTuple

MAXRSS_PER_MIB = 1 << 20 if sys.platform == "darwin" else 1 << 10


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float  # of its largest process


def usage_of(*arguments: object, **popen_options: Any) -> Usage:
    """Ends the benchmark if the command fails. What it prints is discarded, unless `stdout` is given."""
    words, start = [*map(str, arguments)], time.perf_counter()
    options = {"stdout": subprocess.DEVNULL} | popen_options
    process = subprocess.Popen([sys.executable, "-m", "ridgepoint", *words], **options)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"ridgepoint {' '.join(words)} failed")
    return Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / MAXRSS_PER_MIB)
