"""The Python side of kernels/probes/, the harness's own kernels. Each runs on CuPy's current stream."""

import ctypes
from ctypes import byref, c_double, c_int64, c_uint64, c_void_p
from typing import Any

import cupy

from ridgepoint.errors import RidgepointError

TENSOR_TYPES = ("fp16", "bf16", "tf32", "fp8")


def address(array: Any) -> int:
    return array.data.ptr


class Probes:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._sink = cupy.empty(1 << 10, cupy.float32)

    def fill_uniform(self, matrix: Any, seed: int) -> None:
        rows, cols = matrix.shape
        sizes = map(c_int64, (rows, cols, matrix.strides[0] // matrix.itemsize))
        self._call("fill", c_void_p(address(matrix)), *sizes, c_uint64(seed))

    def hold(self, flags_address: int, timeout_s: float) -> None:
        self._call("hold", c_void_p(flags_address), c_uint64(int(timeout_s * 1e9)))

    def stamp(self, address: int, stream: Any) -> None:
        """On `stream`, whichever a candidate has left current."""
        with stream:
            self._call("stamp", c_void_p(address))

    def nothing(self) -> None:
        self._call("nothing")

    def read(self, array: Any, passes: int = 1) -> float:
        """Returns the bytes read."""
        self._call("read", c_void_p(address(array)), c_int64(array.nbytes), passes, c_void_p(address(self._sink)))
        return array.nbytes * passes

    def l1_roof(self, array: Any, blocks: int, repeats: int) -> float:
        return self._counted("l1_roof", c_void_p(address(array)), blocks, repeats)

    def ffma_roof(self, blocks: int, iterations: int) -> float:
        return self._counted("ffma_roof", blocks, iterations)

    def tensor_roof(self, dtype: str, iterations: int) -> float:
        return self._counted("tensor_roof", TENSOR_TYPES.index(dtype), iterations)

    def _counted(self, name: str, *arguments: Any) -> float:
        """For a probe that reports the bytes or FLOPs that it launched."""
        work = c_double()
        self._call(name, *arguments, c_void_p(address(self._sink)), after_stream=(byref(work),))
        return work.value

    def _call(self, name: str, *arguments: Any, after_stream: tuple[Any, ...] = ()) -> None:
        stream = c_void_p(cupy.cuda.get_current_stream().ptr)
        if error := self._library[f"ridgepoint_{name}"](*arguments, stream, *after_stream):
            raise RidgepointError(f"the {name} probe failed with CUDA error {error}; is `arch` right for this GPU?")
