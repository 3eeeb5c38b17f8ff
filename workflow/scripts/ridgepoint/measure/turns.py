"""One round on one case. The candidates take turns, because a card's speed wanders by up to 1% within tens of
milliseconds: samples taken in one go would all share that luck, and the baseline's would not."""

import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from ridgepoint.measure.clocks import ClockLog
from ridgepoint.measure.engine import Engine
from ridgepoint.measure.outcome import SYNCHRONISES, Outcome
from ridgepoint.ops.operator import Candidate, Case
from ridgepoint.store.run import Settings

SAMPLES_PER_TURN, TURN_MS = 5, 5
# The samples of one turn share its luck, so it takes two turns' worth to end a round early.
SHORTEST_ROUND_MS = 2 * TURN_MS

C = TypeVar("C", bound=Candidate)


@dataclass(frozen=True)
class Sampling:
    rounds: int = 3
    samples: int = 15  # in a round, at most
    budget_ms: float = 100
    precision_pct: float = 0  # a round ends early once its time is known this well

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings["rounds"], settings["samples"], settings["sample_budget_ms"], settings.get("precision_pct", 0)
        )

    def is_very_slow(self, ms: float) -> bool:
        return bool(self.precision_pct) and ms > self.budget_ms

    def is_enough(self, samples: Sequence[float]) -> bool:
        if len(samples) >= self.samples or sum(samples) >= self.budget_ms:
            return True
        if len(samples) == 1:
            return bool(self.precision_pct) and 2 * samples[0] > self.budget_ms
        if sum(samples) < SHORTEST_ROUND_MS:
            return False
        return 100 * statistics.stdev(samples) / math.sqrt(len(samples)) < self.precision_pct * statistics.mean(samples)


def take_turns(
    engine: Engine, clocks: ClockLog, case: Case, candidates: Iterable[C], sampling: Sampling
) -> Iterator[tuple[C, Outcome]]:
    """Yields each candidate's outcome as soon as it has enough samples, or has failed."""
    waiting = deque((candidate, Outcome()) for candidate in candidates)
    while waiting:
        candidate, so_far = waiting.popleft()
        count = min(SAMPLES_PER_TURN, sampling.samples - len(so_far.samples))
        engine.prepare(case)
        with clocks.busy() as seen:
            turn = engine.time(case, candidate, count, min(TURN_MS, sampling.budget_ms - sum(so_far.samples)))
        outcome = so_far.then(replace(turn, flags=turn.flags | seen))
        if outcome.ok and SYNCHRONISES not in outcome.flags and not sampling.is_enough(outcome.samples):
            waiting.append((candidate, outcome))
        else:
            yield candidate, outcome
