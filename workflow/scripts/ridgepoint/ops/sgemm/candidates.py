"""The rows of a table: each kernel, and on Hopper each forced portable path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ridgepoint.build.catalog import BASELINE, LADDER, PORTABLE_SUFFIX, Kernel
from ridgepoint.store.build_record import BuildRecord

CUBLAS_TF32 = "cublas-tf32"


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel
    portable: bool = False
    accuracy: str = "fp32"  # the class that it claims
    splits: bool = False  # it, or a kernel that it calls, claims FP32's accuracy from narrower products
    features: int = 0  # those of the launcher interface that it declares
    is_one_function: bool = False  # one of ours, with a single GPU function

    @property
    def name(self) -> str:
        return self.kernel.name + (PORTABLE_SUFFIX if self.portable else "")

    @property
    def is_own(self) -> bool:
        return self.kernel.kind in ("cuda", "python")


def built_candidates(kernels: list[Kernel], build: BuildRecord, portable: bool) -> list[Candidate]:
    """Kernels that failed to build have no row."""
    entries = build["kernels"]
    splitting = {name for name, entry in entries.items() if entry["accuracy"] == "fp32" and entry["unit"] != "ffma"}
    built = [
        Candidate(
            kernel,
            accuracy=entry["accuracy"],
            splits=not splitting.isdisjoint((kernel.name, *kernel.uses)),
            features=entry.get("features", 0),
            is_one_function=kernel.kind == "builtin" and kernel.name != BASELINE and len(entry["functions"]) == 1,
        )
        for kernel in kernels
        if (entry := entries[kernel.name])["status"] == "ok"
    ]
    if not portable or build["arch"] != "sm_90a":
        return built
    return built + [replace(c, portable=True, splits=False) for c in built if entries[c.name]["has_portable_path"]]


def tf32_yardstick(candidates: Sequence[Candidate]) -> list[Candidate]:
    """cuBLAS in TF32, if there is a kernel to hold against it."""
    kernel = replace(LADDER[BASELINE], name=CUBLAS_TF32, kind="library")
    return [Candidate(kernel, accuracy="tf32")] if any(c.accuracy == "tf32" for c in candidates) else []
