"""One GPU job at a time, across work folders and users on one host."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

# Not TMPDIR, which differs between jobs that must still see each other's lock.
LOCK_FOLDER = Path("/tmp")


@contextmanager
def gpu_lock(uuid: str, wait: bool = True) -> Iterator[None]:
    lock = FileLock(LOCK_FOLDER / f"ridgepoint-{uuid}.lock", mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
        log.info("Waiting for another ridgepoint job to leave %s", uuid)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
