"""The quick loop: one kernel on one shape, with no run around it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ridgepoint.build.binary import build
from ridgepoint.build.catalog import BASELINE, LADDER, PORTABLE_SUFFIX, Kernel, own_kernels, select, unknown_kernel
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.core import config as configuration
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.card import Card, pin, require_card
from ridgepoint.gpu.lock import gpu_lock
from ridgepoint.measure import readiness
from ridgepoint.measure.cases import Case
from ridgepoint.measure.clocks import ClockLog
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.referee import Outcome, Referee

Row = dict[str, Any]


def bench(name: str, m: int, n: int, k: int, iterations: int | None = None) -> Row:
    config, case = configuration.load(), Case(m, n, k)
    contender = _contender(name, config)
    samples, budget = (iterations, math.inf) if iterations else (config["samples"], config["sample_budget_ms"])
    timeout = config["kernel_timeout_s"] * max(1, samples / config["samples"])
    with (
        _ready(contender, case, config) as (card, binary),
        Referee(binary, timeout) as referee,
        ClockLog(card, "bench") as clock_log,
    ):
        referee.prepare(case)
        with clock_log.busy() as seen:
            ours = _timed(referee, contender, case, samples, budget)
            baseline = Contender(LADDER[BASELINE])
            cublas = ours if contender == baseline else _timed(referee, baseline, case, samples, budget)
    return _row(contender, case) | {
        "ms": ours["ms"],
        "gflops": 2 * m * n * k / ours["ms"] / 1e6,
        "vs_cublas": cublas["ms"] / ours["ms"],
        **{key: ours[key] for key in ("error", "accuracy", "path")},
        "flags": ours["flags"] + sorted(seen),
    }


def launch_once(name: str, m: int, n: int, k: int) -> Row:
    """In this process, where a profiler that started it will look."""
    config, case = configuration.load(), Case(m, n, k)
    contender = _contender(name, config)
    with _ready(contender, case, config) as (_, binary):
        from ridgepoint.measure.device.bare import BareLaunch

        BareLaunch(binary, contender, case)()
    return _row(contender, case)


def _row(contender: Contender, case: Case) -> Row:
    untimed = dict.fromkeys(("ms", "gflops", "vs_cublas", "error"))
    return {"kernel": contender.name, **case.sides, **untimed, "flags": []}


def _timed(referee: Referee, contender: Contender, case: Case, samples: int, budget_ms: float) -> Outcome:
    outcome = referee.time(contender, samples, budget_ms)
    if outcome["status"] != "ok":
        raise RidgepointError(f"{contender.name}: {outcome['status']} at {case}: {outcome['note']}")
    return outcome


@contextmanager
def _ready(contender: Contender, case: Case, config: dict[str, Any]) -> Iterator[tuple[Card, Path]]:
    card = require_card()
    readiness.check_cupy_installed()
    readiness.check_driver(card, find_toolchain())
    readiness.check_arch(card, config["arch"])
    kernels = {kernel.name: kernel for kernel in (LADDER[BASELINE], contender.kernel)}
    binary = build(list(kernels.values()), config["arch"] or card.arch)
    if reason := binary.record["kernels"][contender.kernel.name]["reason"]:
        raise RidgepointError(f"{contender.name}: {reason}")
    with gpu_lock(card.uuid):
        pin(card)
        readiness.check_memory(card, [case])
        yield card, binary.path


def _contender(name: str, config: dict[str, Any]) -> Contender:
    kernels = select(list(LADDER), config["own_kernels"])
    if name.endswith((".cu", ".py")):
        return Contender(_from_file(Path(name), kernels))
    for kernel in kernels:
        if name in (kernel.name, kernel.name + PORTABLE_SUFFIX):
            return Contender(kernel, portable=name != kernel.name)
    raise unknown_kernel(name, [kernel.name for kernel in kernels])


def _from_file(file: Path, known: list[Kernel]) -> Kernel:
    """A file that the config lists keeps its flags and accuracy class."""
    if not file.is_file():
        raise RidgepointError(f"{file} does not exist; `ridgepoint new NAME` writes a kernel to start from")
    listed = (kernel for kernel in known if not kernel.sweep and kernel.file.resolve() == file.resolve())
    return next(listed, None) or own_kernels({"name": file.name, "file": str(file)})[0]
