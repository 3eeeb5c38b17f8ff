"""Failures that are the machine's and not a kernel's. They end the stage unrecorded, so the next command retries it."""

import errno
import os

from ridgepoint.errors import RidgepointError

# They reach us as text, from another process.
SIGNS = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.EMFILE)),
    *("File size limit exceeded", "cudaErrorECCUncorrectable", "CUDA_ERROR_ECC_UNCORRECTABLE"),
    *("uncorrectable ECC error", "cudaErrorNvlinkUncorrectable"),
)


class MachineFailed(RidgepointError):
    pass


def blame_machine(output: str, doing: str) -> None:
    """Raise if what a failed process printed shows that the machine let it down."""
    for line in output.splitlines():
        if any(sign in line for sign in SIGNS) and "warning" not in line.lower():
            raise MachineFailed(f"the machine failed {doing}: {line.strip()}. Mend that, and run the same command")
