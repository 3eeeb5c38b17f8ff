"""The little that `sgemm` needs from CuPy and from torch. Neither is imported unless the caller already has."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from ridgepoint.api.matrix import ITEM_BYTES, Matrix


class CuPy:
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self.array_type, self.float32 = cupy.ndarray, cupy.float32

    def device_of(self, array: Any, name: str) -> int:
        return array.device.id

    def matrix(self, array: Any) -> Matrix:
        down, across = array.strides
        return Matrix(array, array.data.ptr, array.shape, (down / ITEM_BYTES, across / ITEM_BYTES))

    def on(self, device: int) -> AbstractContextManager[object]:
        return self._cupy.cuda.Device(device)

    def capability(self) -> tuple[int, int]:
        return divmod(int(self._cupy.cuda.Device().compute_capability), 10)

    def stream(self) -> int:
        return self._cupy.cuda.get_current_stream().ptr

    def empty(self, rows: int, cols: int) -> Any:
        return self._cupy.empty((rows, cols), self.float32)

    def written(self, array: Any) -> None:
        pass


class Torch:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.array_type, self.float32 = torch.Tensor, torch.float32

    def device_of(self, array: Any, name: str) -> int:
        if not array.is_cuda:
            raise ValueError(f"{name} is on {array.device}; move it to a CUDA device")
        if array.requires_grad and self._torch.is_grad_enabled():
            raise ValueError(f"{name} requires a gradient, and sgemm records none; detach it, or use torch.no_grad()")
        return array.device.index

    def matrix(self, array: Any) -> Matrix:
        return Matrix(array, array.data_ptr(), tuple(array.shape), array.stride())

    def on(self, device: int) -> AbstractContextManager[object]:
        return self._torch.cuda.device(device)

    def capability(self) -> tuple[int, int]:
        return self._torch.cuda.get_device_capability()

    def stream(self) -> int:
        return self._torch.cuda.current_stream().cuda_stream

    def empty(self, rows: int, cols: int) -> Any:
        return self._torch.empty((rows, cols), dtype=self.float32, device="cuda")

    def written(self, array: Any) -> None:
        """So that autograd notices if it had saved the old values."""
        self._torch.autograd.graph.increment_version(array)


Framework = CuPy | Torch


def framework_of(array: Any) -> Framework:
    for module, adapter in (("cupy", CuPy), ("torch", Torch)):
        if module in sys.modules and isinstance(array, (framework := adapter(sys.modules[module])).array_type):
            return framework
    raise TypeError(
        f"a must be a CuPy array or a torch CUDA tensor, not {type(array).__module__}.{type(array).__name__}"
    )
