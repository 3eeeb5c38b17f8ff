"""Holds a stage still in the middle of its work, so that a test can strike at a known moment.

With STANDIN_PAUSE_AT="timing:4", the stage that is given the word `timing` stops in its fourth fsync, which comes when
a row has been appended or just before a file takes its name. It makes the file `paused`, and goes on when that
is deleted. With "timing:4:full" that fsync instead finds the disk full, and half of its last line is lost.
"""

import errno
import itertools
import os
import sys
import time
from pathlib import Path

STAGE, _, WHEN = os.environ.get("STANDIN_PAUSE_AT", "").partition(":")
NTH, _, FULL = WHEN.partition(":")
PAUSED = Path("paused")
calls, real_fsync = itertools.count(1), os.fsync


def fsync(descriptor):
    if next(calls) == int(NTH):
        if FULL:
            os.truncate(f"/proc/self/fd/{descriptor}", os.fstat(descriptor).st_size - 20)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        PAUSED.touch()
        while PAUSED.exists():
            time.sleep(0.05)
    real_fsync(descriptor)


if "stage" in sys.orig_argv and STAGE in sys.orig_argv:
    os.fsync = fsync
