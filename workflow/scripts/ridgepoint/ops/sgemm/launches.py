"""A kernel bound to its operands: a launcher in the binary, a Python function, or cuBLAS in TF32."""

import ctypes
import functools
import sys
from collections.abc import Callable, Mapping
from ctypes import byref, c_float, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import cupy

from ridgepoint.build import launcher
from ridgepoint.build.launcher import Args, Launcher, Plan
from ridgepoint.build.probes import address
from ridgepoint.ops.call import Arithmetic, Declined, Failed
from ridgepoint.ops.sgemm.candidates import Candidate
from ridgepoint.ops.sgemm.case import FLOAT_BYTES, Case
from ridgepoint.ops.sgemm.python_kernel import runner, stated_plan

CUBLAS_TF32_TENSOR_OP_MATH = 3

# A, B, C and perhaps the bias, each a stack of matrices as they are stored.
Arrays = Mapping[str, Any]


@dataclass(frozen=True)
class Bound:
    run: Callable[[Any], None]  # takes the workspace
    workspace_bytes: int
    arithmetic: Arithmetic


def bind(library: ctypes.CDLL, candidate: Candidate, case: Case, arrays: Arrays) -> Bound:
    kind = candidate.kernel.kind
    if kind in ("builtin", "cuda"):
        run, plan = _launcher(library, candidate, _args(case, arrays))
    elif case.features:
        raise Declined("takes only one product of row-major matrices")
    elif kind == "python":
        plan, matrices = stated_plan(candidate.kernel), [arrays[name][0] for name in "ABC"]
        if candidate.kernel.arrays == "torch":
            matrices = list(map(sys.modules["torch"].from_dlpack, matrices))
        run = runner(candidate.kernel, *matrices, case.alpha, case.beta)
    else:
        run, plan = _cublas_tf32(library, _args(case, arrays)), Plan()
    arithmetic = Arithmetic(*plan.arithmetic(candidate.accuracy), path=plan.path.decode(errors="replace"))
    return Bound(run, plan.workspace_bytes, arithmetic)


def _args(case: Case, arrays: Arrays) -> Args:
    args = Args(m=case.m, n=case.n, k=case.k, alpha=case.alpha, beta=case.beta, batch=case.batch)
    args.trans_a, args.trans_b = (letter == "T" for letter in case.layout)
    args.bias, args.stream = address(arrays["bias"]) if case.bias else None, cupy.cuda.get_current_stream().ptr
    for name in "abc":
        stack = arrays[name.upper()]
        setattr(args, name, address(stack))
        setattr(args, f"ld{name}", stack.shape[2] + case.pad)
        setattr(args, f"stride_{name}", stack.strides[0] // FLOAT_BYTES if len(stack) > 1 else 0)
    return args


def _launcher(library: ctypes.CDLL, candidate: Candidate, args: Args) -> tuple[Callable[[Any], None], Plan]:
    entry, args.portable = Launcher(library, candidate.kernel.symbol), candidate.portable

    def ask(question: Callable[[Args], Any]) -> Any:
        try:
            return question(args)
        except (launcher.Declined, launcher.LaunchFailed) as refusal:
            raise (Declined if isinstance(refusal, launcher.Declined) else Failed)(str(refusal)) from refusal

    def run(workspace: Any) -> None:
        args.workspace, args.workspace_bytes = address(workspace), plan.workspace_bytes
        ask(entry.launch)

    plan = ask(entry.plan)
    return run, plan


def _cublas_tf32(library: ctypes.CDLL, args: Args) -> Callable[[Any], None]:
    """cuBLAS is column-major, and a row-major C = A·B is the column-major Cᵀ = Bᵀ·Aᵀ."""
    handle, sizes = _tf32_handle(library), [c_int64(size) for size in (args.n, args.m, args.k)]
    b, a, c = ((c_void_p(getattr(args, name)), c_int64(getattr(args, f"ld{name}"))) for name in "bac")
    arguments = (handle, 0, 0, *sizes, byref(c_float(args.alpha)), *b, *a, byref(c_float(args.beta)), *c)
    _succeed(library.cublasSetStream_v2(handle, c_void_p(args.stream)))
    return lambda workspace: _succeed(library.cublasSgemm_v2_64(*arguments))


@functools.cache
def _tf32_handle(library: ctypes.CDLL) -> c_void_p:
    handle = c_void_p()
    _succeed(library.cublasCreate_v2(byref(handle)) or library.cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH))
    return handle


def _succeed(status: int) -> None:
    if status:
        raise Failed(f"cuBLAS answered with status {status}")
