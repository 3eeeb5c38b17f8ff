"""Launches a call's kernels again for other tensors of the same geometry.

Triton's own launch and the allocations take the host longer than a call of 1,500 tokens takes the GPU. So the first
call of a geometry is recorded. Later ones allocate one workspace, and put their addresses into the arguments.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

ALIGNMENT = 256


class Place(NamedTuple):
    """Bytes into one of a call's tensors. The last of them is its workspace."""

    tensor: int
    offset: int


class Address(int):
    def data_ptr(self) -> int:
        return int(self)


class Extent(NamedTuple):
    """All that a compiled kernel's launcher reads of a TMA descriptor."""

    base: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    padding: str


class Recording:
    def __init__(self) -> None:
        self.launches: list[tuple[Any, int, Any]] = []
        self.workspace = 0  # in floats
        self.bound = functools.lru_cache(128)(self._bind)  # the allocator hands out the same addresses at each step

    def replay(self, tensors: Sequence[Tensor]) -> None:
        workspace = tensors[0].new_empty(self.workspace)
        stream = triton.runtime.driver.active.get_current_stream(workspace.get_device())
        for run, programs, arguments in self.bound(*[x.data_ptr() for x in tensors], workspace.data_ptr()):
            run(programs, 1, 1, stream, *arguments)

    def _bind(self, *addresses: int) -> list[tuple[Any, int, tuple[Any, ...]]]:
        def bind(x: Any) -> Any:
            if type(x) is tuple:
                return tuple(map(bind, x))
            if type(x) is Place:
                return addresses[x.tensor] + x.offset
            return Extent(Address(bind(x.base)), *x[1:]) if type(x) is Extent else x

        hooks = (None, None, None)  # Triton's own profiler is not told
        return [
            (kernel.run, programs, (kernel.function, kernel.packed_metadata, *hooks, *bind(arguments)))
            for kernel, programs, arguments in self.launches
        ]


class Recorder:
    """Launches kernels on `tensors`, which are distinct objects, and on what it allocates."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.recording, self.tensors = Recording(), list(tensors)
        self.places = {id(x): Place(i, 0) for i, x in enumerate(tensors)}

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        x = self.tensors[0].new_empty(shape, dtype=dtype)
        self.tensors.append(x)
        self.places[id(x)] = Place(-1, 4 * self.recording.workspace)
        self.recording.workspace += -(-x.nbytes // ALIGNMENT) * ALIGNMENT // 4
        return x

    def launch(self, kernel: Any, programs: int, *arguments: Any, **options: Any) -> None:
        options.setdefault("enable_fp_fusion", True)  # Triton 3.9 warns if it is left open, and 3.10 turns it off
        compiled = kernel[(programs,)](*arguments, **options)
        self.recording.launches.append((compiled, programs, self._unbind(arguments)))

    def _unbind(self, x: Any) -> Any:
        if isinstance(x, tuple):
            return tuple(map(self._unbind, x))
        if isinstance(x, Tensor):
            return self.places[id(x)]
        is_descriptor = hasattr(x, "block_shape")
        return Extent(self._unbind(x.base), x.shape, x.strides, x.padding) if is_descriptor else x
