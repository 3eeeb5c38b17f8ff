"""A kernel bound to its operands, whether it is a launcher in the binary or a Python function."""

import ctypes
import functools
import importlib.util
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import cupy

from ridgepoint.build.launcher import Args, Declined, Launcher, Plan
from ridgepoint.errors import RidgepointError
from ridgepoint.measure.cases import Case
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.device.probes import address

Operands = tuple[Any, Any, Any]


class CudaCall:
    def __init__(self, library: ctypes.CDLL, contender: Contender, case: Case, operands: Operands) -> None:
        a, b, c = map(address, operands)
        self._launcher = Launcher(library, contender.kernel.symbol)
        self._args = Args(m=case.m, n=case.n, k=case.k, alpha=case.alpha, beta=case.beta, a=a, b=b, c=c)
        self._args.lda, self._args.ldb, self._args.ldc = case.k + case.pad, case.n + case.pad, case.n + case.pad
        self._args.portable, self._args.stream = contender.portable, cupy.cuda.get_current_stream().ptr
        self.plan = self._launcher.plan(self._args)

    def __call__(self, workspace: Any) -> None:
        self._args.workspace, self._args.workspace_bytes = address(workspace), self.plan.workspace_bytes
        self._launcher.launch(self._args)


class PythonCall:
    def __init__(self, contender: Contender, case: Case, operands: Operands) -> None:
        kernel = contender.kernel
        self._function = load_function(kernel.file, kernel.function)
        if kernel.arrays == "torch":
            import torch

            a, b, c = map(torch.from_dlpack, operands)
            operands = (a, b, c)
        self._arguments = (*operands, case.alpha, case.beta)
        self.plan = Plan()

    def __call__(self, workspace: Any) -> None:
        try:
            with _torch_on_our_stream():
                self._function(*self._arguments)
        except NotImplementedError as reason:
            raise Declined(str(reason)) from reason


def bind(library: ctypes.CDLL, contender: Contender, case: Case, operands: Operands) -> CudaCall | PythonCall:
    if contender.kernel.kind == "python":
        return PythonCall(contender, case, operands)
    return CudaCall(library, contender, case, operands)


@functools.cache
def load_function(file: Path, name: str) -> Callable[..., object]:
    sys.path.append(str(file.parent))
    spec = importlib.util.spec_from_file_location(f"own_kernel_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, name, None)
    if not callable(function):
        raise RidgepointError(f"{file} defines no function `{name}`; name yours with `function:` in the config")
    return function


def _torch_on_our_stream() -> AbstractContextManager[object]:
    """Triton launches on torch's current stream."""
    torch = sys.modules.get("torch")
    return torch.cuda.stream(torch.cuda.ExternalStream(cupy.cuda.get_current_stream().ptr)) if torch else nullcontext()
