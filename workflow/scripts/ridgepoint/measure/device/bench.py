"""The worker's service: check or time one kernel on one case."""

import math
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy

from ridgepoint.build.launcher import Declined, LaunchFailed
from ridgepoint.measure.accuracy import Error, Wrong
from ridgepoint.measure.cases import Case
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.device.calls import bind, load_function
from ridgepoint.measure.device.problem import Problem
from ridgepoint.measure.device.stopwatch import Stopwatch
from ridgepoint.measure.guards import Guarded

Outcome = dict[str, Any]

STATUSES = {Declined: "declined", LaunchFailed: "failed", Wrong: "wrong"}
# Each sample of a launcher that synchronises waits out the hold's timeout.
SYNCHRONISING_SAMPLES = 3


class Trial:
    """One kernel on one problem."""

    def __init__(self, stopwatch: Stopwatch, contender: Contender, problem: Problem) -> None:
        self._stopwatch, self._problem = stopwatch, problem
        self._call = bind(stopwatch.library, contender, problem.case, problem.operands)
        self._workspace = Guarded(cupy, "the workspace", 1, max(1, math.ceil(self._call.plan.workspace_bytes / 4)))
        self._facts = self._call.plan.arithmetic(contender.kernel.accuracy)
        self._limit = problem.limits[self._facts["accuracy"]]

    def check(self) -> Outcome:
        self._stopwatch.warm_up(self._launch, self._reset)
        return self._conclude([self._judge(self._problem.operands[2])]) | {"limit": self._limit}

    def warm_up(self) -> None:
        """Run every step of a sample once, and check the result with the whole device idle."""
        self._stopwatch.warm_up(self._launch, self._refresh)
        self._problem.take_snapshot()
        self._judge(self._problem.snapshot)

    def time(self, count: int, budget_ms: float) -> Outcome:
        """Every sample has new inputs, written behind the hold, and its C is checked as it stood at the stop event."""
        samples: list[float] = []
        errors, flags = [], []
        while len(samples) < count and sum(samples) < budget_ms:
            samples.append(self._stopwatch.time(self._launch, self._refresh, self._problem.take_snapshot))
            try:
                errors.append(self._judge(self._problem.snapshot))
            except Wrong as wrong:
                hint = "right at first, but not at the end of a timed call: is its work skipped, or on another stream?"
                raise Wrong(f"{hint} {wrong}") from wrong
            if self._stopwatch.timed_out:
                count, flags = min(count, SYNCHRONISING_SAMPLES), ["synchronises"]
        return {"status": "ok", "ms": statistics.median(samples), **self._conclude(errors)} | {
            "flags": flags,
            "samples": samples,
        }

    def _launch(self) -> None:
        self._call(self._workspace.matrix)

    def _reset(self) -> None:
        self._problem.reset_output()
        self._workspace.poison()

    def _refresh(self) -> None:
        self._problem.change_inputs()
        self._reset()

    def _judge(self, result: Any) -> Error:
        return self._problem.reference.check(result, self._limit, self._problem.sign)

    def _conclude(self, errors: list[Error]) -> Outcome:
        self._problem.check_bounds()
        self._workspace.check_guards()
        return {
            "status": "ok",
            "error": max(error.normwise for error in errors),
            "worst": max(error.worst for error in errors),
            **self._facts,
            "path": self._call.plan.path.decode(errors="replace"),
        }


class Bench:
    def __init__(self, binary: Path) -> None:
        self._stopwatch = Stopwatch(binary)
        self._problem: Problem | None = None
        self._warm: set[tuple[str, Case]] = set()

    def prepare(self, case: Case) -> None:
        if self._problem is None or self._problem.case != case:
            self._problem = None
            cupy.get_default_memory_pool().free_all_blocks()
            self._problem = Problem(case, self._stopwatch.probes)

    def load(self, contender: Contender) -> None:
        load_function(contender.kernel.file, contender.kernel.function)

    def check(self, contender: Contender) -> Outcome:
        return self._attempt(contender, Trial.check)

    def time(self, contender: Contender, count: int, budget_ms: float) -> Outcome:
        assert self._problem
        key = (contender.name, self._problem.case)

        def measure(trial: Trial) -> Outcome:
            # Once in a process, since what it does is load code: every sample starts from a cold L2.
            if key not in self._warm:
                trial.warm_up()
                self._warm.add(key)
            return trial.time(count, budget_ms)

        return self._attempt(contender, measure)

    def _attempt(self, contender: Contender, action: Callable[[Trial], Outcome]) -> Outcome:
        assert self._problem
        try:
            return action(Trial(self._stopwatch, contender, self._problem))
        except (Declined, LaunchFailed, Wrong) as verdict:
            return {"status": STATUSES[type(verdict)], "note": str(verdict)}
