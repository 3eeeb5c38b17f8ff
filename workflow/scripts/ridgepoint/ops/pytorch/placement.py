"""Making a problem's tensors on one device, whichever its file names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _Redirected(TorchFunctionMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0].to(self._device)
        if func is torch.Tensor.to:
            args = [self._device if isinstance(argument, str | torch.device) else argument for argument in args]
        if kwargs.get("device") is not None:
            kwargs["device"] = self._device
        return func(*args, **kwargs)


@contextmanager
def placed(device: torch.device) -> Iterator[None]:
    with device, _Redirected(device):
        yield
