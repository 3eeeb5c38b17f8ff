"""The supervisor's side of the bench: whatever a kernel does, it gets an outcome and the next starts clean."""

from pathlib import Path
from typing import Any

from ridgepoint.core.supervisor import Supervisor, WorkerLost
from ridgepoint.errors import RidgepointError
from ridgepoint.measure.cases import Case
from ridgepoint.measure.contenders import Contender
from ridgepoint.store.faults import FAULTS

Outcome = dict[str, Any]

PREPARE_TIMEOUT_S = 600


class Referee(Supervisor):
    def __init__(self, binary: Path, kernel_timeout_s: float) -> None:
        super().__init__("ridgepoint.measure.device.bench:Bench", binary)
        self._timeout = kernel_timeout_s

    def prepare(self, case: Case) -> None:
        try:
            self.call("prepare", case, timeout=PREPARE_TIMEOUT_S)
        except WorkerLost as lost:
            raise RidgepointError(f"could not set up {case} on the GPU: {lost}") from lost

    def check(self, contender: Contender) -> Outcome:
        """On the case last prepared, as is `time`."""
        return self._outcome("check", contender)

    def time(self, contender: Contender, samples: int, budget_ms: float) -> Outcome:
        return self._outcome("time", contender, samples, budget_ms)

    def _outcome(self, method: str, contender: Contender, *arguments: Any) -> Outcome:
        try:
            if contender.kernel.kind == "python":
                # Importing torch from a cluster's file system can take minutes, and is no hang.
                self.call("load", contender, timeout=PREPARE_TIMEOUT_S)
            outcome = self.call(method, contender, *arguments, timeout=self._timeout)
        except WorkerLost as lost:
            return {"status": lost.status, "note": str(lost)}
        if outcome["status"] in FAULTS:
            self.stop()  # it may have written anywhere
        return outcome
