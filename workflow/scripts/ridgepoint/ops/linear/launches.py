"""A candidate bound to its operands: cuBLASLt, a user's function, or in FP32 a kernel of the SGEMM study."""

import ctypes
import importlib

import cupy

from ridgepoint.build.probes import address
from ridgepoint.ops.call import Arithmetic, Declined
from ridgepoint.ops.linear.case import Case
from ridgepoint.ops.linear.cublaslt import WORKSPACE_BYTES, Matmul
from ridgepoint.ops.linear.operator import Candidate, Function, Library
from ridgepoint.ops.sgemm import launches as sgemm
from ridgepoint.ops.sgemm.launches import Arrays, Bound
from ridgepoint.ops.sgemm.python_kernel import runner, stated_plan


def bind(library: ctypes.CDLL, candidate: Candidate, case: Case, bits: Arrays) -> Bound:
    if isinstance(candidate, Library):
        addresses = {name: address(stack) for name, stack in bits.items()}
        matmul = Matmul(library, case, addresses, cupy.cuda.get_current_stream().ptr)
        return Bound(lambda workspace: matmul.launch(address(workspace)), WORKSPACE_BYTES, Arithmetic(case.dtype))
    if isinstance(candidate, Function):
        return _function(candidate, case, bits)
    floats = {name: stack.view(cupy.float32) for name, stack in bits.items()}
    return sgemm.bind(library, candidate, case.in_fp32, floats)


def _function(candidate: Function, case: Case, bits: Arrays) -> Bound:
    if (case.layout, case.batch) != ("NT", 1):
        raise Declined("takes only one product, with weights of N×K")
    torch = importlib.import_module("torch")
    tensors = [
        torch.from_dlpack(stack[0].view(f"i{stack.itemsize}")).view(getattr(torch, case.format_of(name).torch_type))
        for name, stack in bits.items()
    ]
    is_fp32 = case.dtype == "fp32"
    arithmetic = Arithmetic(*stated_plan(candidate.kernel).arithmetic("fp32")) if is_fp32 else Arithmetic(case.dtype)
    return Bound(runner(candidate.kernel, *tensors), 0, arithmetic)
