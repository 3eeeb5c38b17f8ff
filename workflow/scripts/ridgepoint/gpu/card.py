"""Which GPU this process would use, and who else is on it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

from ridgepoint.errors import RidgepointError


@dataclass(frozen=True)
class Card:
    handle: Any
    name: str
    uuid: str
    capability: tuple[int, int]
    memory_bytes: int
    driver: str
    newest_cuda: int  # the newest major version of CUDA that the driver runs

    @property
    def arch(self) -> str:
        return arch_for(*self.capability)

    def free_bytes(self) -> int:
        return pynvml.nvmlDeviceGetMemoryInfo(self.handle).free

    def power_limits_w(self) -> tuple[float, float] | None:
        """The limit in force, and the card's default. None if it does not say."""
        with suppress(pynvml.NVMLError):
            enforced = pynvml.nvmlDeviceGetEnforcedPowerLimit(self.handle)
            return enforced / 1000, pynvml.nvmlDeviceGetPowerManagementDefaultLimit(self.handle) / 1000
        return None

    def process_ids(self) -> list[int]:
        """Compute processes on the card. In a container these are the host's ids, so only their count is telling."""
        with suppress(pynvml.NVMLError):
            return [process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(self.handle)]
        return []


def arch_for(major: int, minor: int) -> str:
    # Hopper's wgmma exists only in the architecture-specific target.
    return f"sm_{major}{minor}" + ("a" if (major, minor) == (9, 0) else "")


def find_card() -> Card | None:
    """The first visible GPU, or None on a machine without one. A GPU that is present but unusable is an error."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if visible in ("", "-1", "NoDevFiles"):
        return None
    try:
        pynvml.nvmlInit()
        return _describe(_handle(visible)) if pynvml.nvmlDeviceGetCount() else None
    except pynvml.NVMLError as error:
        no_driver = error.value in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
        if no_driver and not any(Path("/dev").glob("nvidia[0-9]*")):
            return None
        raise RidgepointError(
            f"this machine has an NVIDIA GPU, but NVML cannot use it ({error}). Check `nvidia-smi` and "
            "CUDA_VISIBLE_DEVICES, or set CUDA_VISIBLE_DEVICES= to work without the GPU"
        ) from error


def require_card() -> Card:
    if card := find_card():
        return card
    raise RidgepointError("this needs an NVIDIA GPU, and none is visible; `ridgepoint doctor` says more")


def pin(card: Card) -> None:
    """Make CUDA in this process and its children use the card that NVML described: they number cards differently."""
    os.environ["CUDA_VISIBLE_DEVICES"] = card.uuid


def _handle(visible: str) -> Any:
    if visible.isdigit():
        return pynvml.nvmlDeviceGetHandleByIndex(int(visible))
    return pynvml.nvmlDeviceGetHandleByUUID(visible)


def _describe(handle: Any) -> Card:
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    return Card(
        handle=handle,
        name=pynvml.nvmlDeviceGetName(handle),
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        capability=(major, minor),
        memory_bytes=pynvml.nvmlDeviceGetMemoryInfo(handle).total,
        driver=pynvml.nvmlSystemGetDriverVersion(),
        newest_cuda=pynvml.nvmlSystemGetCudaDriverVersion() // 1000,
    )
