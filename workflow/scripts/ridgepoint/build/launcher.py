"""The Python side of kernels/include/sgemm.cuh."""

import ctypes
from ctypes import c_bool, c_char, c_float, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

from ridgepoint.errors import RidgepointError

INTERFACE_VERSION = 1
OK, DECLINED = 0, 1
ACCURACIES = ("fp32", "tf32")
UNITS = ("ffma", "tensor_fp16", "tensor_tf32")


class Declined(RidgepointError):
    """The kernel does not take this problem. The message is its reason."""


class LaunchFailed(RidgepointError):
    """The kernel could not be started."""


class Args(ctypes.Structure):
    _fields_ = (
        ("version", c_int32),
        ("plan_only", c_bool),
        ("portable", c_bool),
        *((name, c_int64) for name in ("m", "n", "k", "lda", "ldb", "ldc")),
        ("alpha", c_float),
        ("beta", c_float),
        *((name, c_void_p) for name in ("a", "b", "c", "stream", "workspace")),
        ("workspace_bytes", c_size_t),
    )


class Plan(ctypes.Structure):
    _fields_ = (
        ("workspace_bytes", c_size_t),
        ("accuracy", c_int32),
        ("unit", c_int32),
        ("products", c_int32),
        ("has_portable_path", c_bool),
        ("loads_per_fma", c_float),
        ("path", c_char * 64),
        ("reason", c_char * 192),
    )

    def arithmetic(self, configured_accuracy: str) -> dict[str, Any]:
        """The accuracy class and the roof. Either the launcher or the config can declare TF32."""
        accuracy = "tf32" if "tf32" in (configured_accuracy, ACCURACIES[self.accuracy]) else "fp32"
        unit = "tensor_tf32" if accuracy == "tf32" and not self.unit else UNITS[self.unit]
        return {"accuracy": accuracy, "unit": unit, "products": max(self.products, 1)}


class Launcher:
    def __init__(self, library: ctypes.CDLL, symbol: str) -> None:
        self._function = library[symbol]
        self._function.argtypes = (ctypes.POINTER(Args), ctypes.POINTER(Plan))

    def describe(self, args: Args) -> Plan:
        """What the launcher says of itself, whether or not it takes the problem."""
        return self._call(args, plan_only=True)[1]

    def plan(self, args: Args) -> Plan:
        return self._accepted(*self._call(args, plan_only=True))

    def launch(self, args: Args) -> None:
        self._accepted(*self._call(args, plan_only=False))

    def _call(self, args: Args, plan_only: bool) -> tuple[int, Plan]:
        args.version, args.plan_only = INTERFACE_VERSION, plan_only
        plan = Plan()
        return self._function(args, plan), plan

    @staticmethod
    def _accepted(status: int, plan: Plan) -> Plan:
        if status != OK:
            raise (Declined if status == DECLINED else LaunchFailed)(plan.reason.decode(errors="replace"))
        return plan
