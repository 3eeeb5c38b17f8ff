"""Asking a binary's launchers about themselves. It runs in a worker, since a user's launcher may crash."""

import ctypes
import os
from pathlib import Path

from ridgepoint.build.launcher import Args, Launcher, Plan

TYPICAL_SIZE = 4096


class Describer:
    def __init__(self, binary: Path) -> None:
        # With no GPU in sight, the answers are those that a login node gets, and no timing is disturbed.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self.library = ctypes.CDLL(str(binary))

    def describe(self, symbol: str) -> Plan:
        sizes = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), TYPICAL_SIZE)
        return Launcher(self.library, symbol).describe(Args(alpha=1.0, **sizes))

    def cublas_version(self) -> str:
        parts = [ctypes.c_int() for _ in ("major", "minor", "patch")]
        for index, part in enumerate(parts):
            self.library.cublasGetProperty(index, ctypes.byref(part))
        return ".".join(str(part.value) for part in parts)
