"""One round on one shape. The kernels take turns, because a card's speed wanders by up to 1% within tens of
milliseconds: samples taken in one go would all share that luck, and the baseline's would not."""

import statistics
from collections import deque
from collections.abc import Callable, Iterator

from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.referee import Outcome

SAMPLES_PER_TURN = 5


def take_turns(
    time: Callable[[Contender, int, float], Outcome], contenders: list[Contender], count: int, budget_ms: float
) -> Iterator[tuple[Contender, Outcome]]:
    """Yields each kernel's outcome as soon as it has `count` samples, has spent its budget, or has failed."""
    waiting: deque[tuple[Contender, Outcome]] = deque((contender, {}) for contender in contenders)
    while waiting:
        contender, so_far = waiting.popleft()
        taken = so_far.get("samples", [])
        outcome = time(contender, min(SAMPLES_PER_TURN, count - len(taken)), budget_ms - sum(taken))
        if outcome["status"] == "ok" and so_far:
            outcome = _joined(so_far, outcome)
        if outcome["status"] == "ok" and _wants_more(outcome, count, budget_ms):
            waiting.append((contender, outcome))
        else:
            yield contender, outcome


def _wants_more(outcome: Outcome, count: int, budget_ms: float) -> bool:
    samples = outcome["samples"]
    return len(samples) < count and sum(samples) < budget_ms and "synchronises" not in outcome["flags"]


def _joined(earlier: Outcome, later: Outcome) -> Outcome:
    samples = earlier["samples"] + later["samples"]
    return later | {
        "ms": statistics.median(samples),
        **{key: max(earlier[key], later[key]) for key in ("error", "worst")},
        "flags": sorted({*earlier["flags"], *later["flags"]}),
        "samples": samples,
    }
