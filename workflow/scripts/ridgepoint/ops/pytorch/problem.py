"""A problem: a reference and its inputs, from a file of ours or KernelBench's, or from a caller."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from ridgepoint.ops.pytorch import switches
from ridgepoint.ops.pytorch.source import BadFile, blamed, import_file, place
from ridgepoint.ops.pytorch.tensors import duplicate

Function = Callable[..., Any]

ONLY_CASE = "default"
WEIGHT_SEED = 42


class ProblemFile:
    has_reference, needs_grad, callers_switches = True, False, switches.STRICT

    def __init__(self, file: Path, device: torch.device) -> None:
        self.file, self.device = file, device
        with self._off_the_card():
            self._names = names = vars(import_file(file))
        self._reference = next((names[name] for name in ("Model", "forward", "reference") if name in names), None)
        if not callable(self._reference):
            raise BadFile(f"{place(file)}defines no reference: a function `forward`, or a class `Model`")
        if not callable(names.get("get_inputs")):
            raise BadFile(f"{place(file)}defines no function `get_inputs`, which returns the reference's arguments")
        cases = names.get("CASES", {ONLY_CASE: {}})
        if not (cases and isinstance(cases, Mapping) and all(isinstance(each, Mapping) for each in cases.values())):
            raise BadFile(f'{self._line("CASES")}`CASES` must name arguments of `get_inputs`: {{"small": {{"n": 8}}}}')
        self.may_vary = bool(names.get("VARY_INPUTS", True))
        self.cases = {str(name): arguments for name, arguments in cases.items()}

    def inputs(self, case: str) -> list[Any]:
        """New tensors each time."""
        if self.device.type == "cuda":
            # Drawing gigabytes on the host takes seconds. A file that mixes in NumPy or a host generator needs it.
            with suppress(BadFile), placed(self.device):
                return self._drawn(case)
        with self._off_the_card():
            return self._drawn(case)

    def reference(self, case: str) -> Function:
        assert self._reference
        with blamed(self.file, self._reference), self._off_the_card():
            return self.build(self._reference, case)

    def build(self, maker: Function, case: str) -> Function:
        """As KernelBench does: on the host from one seed, so that two classes with the same layers get one weight."""
        if isinstance(maker, type):
            torch.manual_seed(WEIGHT_SEED)
            arguments = self._ask("get_init_inputs", case) if "get_init_inputs" in self._names else []
            torch.manual_seed(WEIGHT_SEED)
            maker = maker(**arguments) if isinstance(arguments, Mapping) else maker(*arguments)
            torch.seed()
        return maker.to(self.device) if isinstance(maker, torch.nn.Module) else maker

    def stated(self, quantity: str, case: str) -> int | None:
        if (name := f"count_{quantity}") not in self._names:
            return None
        count = self._ask(name, case)
        if not isinstance(count, int | float) or not 0 <= count < 1e30:
            raise BadFile(f"{self._line(name)}`{name}` must return a number, 0 or more, not {count!r}")
        return round(count)

    def _ask(self, name: str, case: str) -> Any:
        with blamed(self.file, self._names[name]):
            return self._names[name](**self.cases[case])

    def _off_the_card(self) -> AbstractContextManager[None]:
        return nullcontext() if self.device.type == "cuda" else placed(self.device)

    def _drawn(self, case: str) -> list[Any]:
        inputs = self._ask("get_inputs", case)
        if isinstance(inputs, torch.Tensor):
            inputs = [inputs]
        if not isinstance(inputs, list | tuple):
            kind = type(inputs).__name__
            raise BadFile(f"{self._line('get_inputs')}`get_inputs` must return a list of arguments, not {kind}")
        return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().to(self.device), list(inputs))

    def _line(self, name: str) -> str:
        return place(self.file, name=name)


class GivenProblem:
    """What `ridgepoint.bench` was called with. The caller's tensors are only ever read."""

    file = None
    may_vary = True

    def __init__(self, reference: Function, inputs: Sequence[Any], has_reference: bool, device: torch.device) -> None:
        self._reference, self._inputs, self.has_reference = reference, list(inputs), has_reference
        self.device, self.needs_grad, self.callers_switches = device, torch.is_grad_enabled(), switches.read()

    def inputs(self, case: str) -> list[Any]:
        return duplicate(self._inputs)

    def reference(self, case: str) -> Function:
        return self._reference

    def stated(self, quantity: str, case: str) -> int | None:
        return None


Problem = ProblemFile | GivenProblem


@contextmanager
def placed(device: torch.device) -> Iterator[None]:
    """Makes a problem's tensors on that device, whichever its file names."""
    with device, _Redirected(device):
        yield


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
