"""torch's global settings that change a result or a time. The reference always runs with the same ones."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch

Switches = dict[str, Any]

_backends: Any = torch.backends
# From torch 2.9. The older names still set everything, but fail to be read once these have been set.
_HAS_PRECISIONS = hasattr(_backends, "fp32_precision")


def _tf32_products() -> bool:
    return _backends.cuda.matmul.fp32_precision == "tf32" if _HAS_PRECISIONS else _backends.cuda.matmul.allow_tf32


def _tf32_convolutions() -> bool:
    return _backends.cudnn.conv.fp32_precision == "tf32" if _HAS_PRECISIONS else _backends.cudnn.allow_tf32


def _setter(owner: Any, name: str) -> Callable[[Any], None]:
    return lambda value: setattr(owner, name, value)


# How each is read and set, and the reference's value. By default, torch's convolutions would use TF32.
_TABLE: dict[str, tuple[Callable[[], Any], Callable[[Any], Any], Any]] = {
    "precision": (lambda: getattr(_backends, "fp32_precision", "none"), _setter(_backends, "fp32_precision"), "none"),
    "products": (_tf32_products, lambda on: torch.set_float32_matmul_precision("high" if on else "highest"), False),
    "convolutions": (_tf32_convolutions, _setter(_backends.cudnn, "allow_tf32"), False),
    "cudnn": (lambda: _backends.cudnn.enabled, _setter(_backends.cudnn, "enabled"), True),
    "tuning": (lambda: _backends.cudnn.benchmark, _setter(_backends.cudnn, "benchmark"), False),
    "deterministic": (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms, False),
    "dtype": (torch.get_default_dtype, torch.set_default_dtype, torch.float32),
    "cuda_autocast": (partial(torch.is_autocast_enabled, "cuda"), partial(torch.set_autocast_enabled, "cuda"), False),
    "cpu_autocast": (partial(torch.is_autocast_enabled, "cpu"), partial(torch.set_autocast_enabled, "cpu"), False),
}
STRICT: Switches = {name: value for name, (_, _, value) in _TABLE.items()}


def eagerly() -> AbstractContextManager[object]:
    """A compiled reference must not be compiled again for float64, nor give up compiling because it is watched."""
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("force_eager")
    return nullcontext()


def read() -> Switches:
    return {name: get() for name, (get, _, _) in _TABLE.items()}


def apply(switches: Switches) -> None:
    for name, (get, put, _) in _TABLE.items():
        if get() != switches[name]:
            put(switches[name])
