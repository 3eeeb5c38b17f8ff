"""The rows of a table: each kernel, and on Hopper each forced portable path."""

from dataclasses import dataclass
from typing import Any

from ridgepoint.build.catalog import PORTABLE_SUFFIX, Kernel


@dataclass(frozen=True)
class Contender:
    kernel: Kernel
    portable: bool = False

    @property
    def name(self) -> str:
        return self.kernel.name + (PORTABLE_SUFFIX if self.portable else "")


def contenders(kernels: list[Kernel], build: dict[str, Any], portable: bool) -> list[Contender]:
    """`build` is the content of build.json. Kernels that it lists as failed have no row."""
    built = [kernel for kernel in kernels if build["kernels"][kernel.name]["status"] == "ok"]
    forced = [kernel for kernel in built if build["kernels"][kernel.name]["has_portable_path"]]
    on_hopper = portable and build["arch"] == "sm_90a"
    return [Contender(kernel) for kernel in built] + [Contender(kernel, True) for kernel in forced if on_hopper]
