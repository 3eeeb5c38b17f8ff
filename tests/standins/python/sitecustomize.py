"""Holds a stage still in the middle of its work, so that a test can strike at a known moment.

With STANDIN_PAUSE_AT="timing:4", the job whose log is timing.log stops in its fourth fsync, which comes when
a row has been appended or just before a file takes its name. It makes the file `paused`, and goes on when that
is deleted. With "timing:4:full" that fsync instead finds the disk full, and half of its last line is lost.
"""

import errno
import itertools
import os
import re
import sys
import time
from pathlib import Path

STAGE, _, WHEN = os.environ.get("STANDIN_PAUSE_AT", "").partition(":")
NTH, _, FULL = WHEN.partition(":")
PAUSED = Path("paused")
calls, real_fsync = itertools.count(1), os.fsync


def is_chosen():
    """Asked at each call, since a job is forked from the job server. Its worker has the same arguments."""
    is_job = "stage" in sys.orig_argv and sys.argv[1:3] == ["stage", "--log"]
    return is_job and re.fullmatch(rf"{STAGE}(_k\d)?", Path(sys.argv[3]).stem)


def fsync(descriptor):
    if is_chosen() and next(calls) == int(NTH):
        if FULL:
            os.truncate(f"/proc/self/fd/{descriptor}", os.fstat(descriptor).st_size - 20)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        PAUSED.touch()
        while PAUSED.exists():
            time.sleep(0.05)
    real_fsync(descriptor)


if STAGE:
    os.fsync = fsync
