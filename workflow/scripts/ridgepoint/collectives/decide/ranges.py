"""From the sizes that won to rules with ranges."""

import math
from typing import Any

import pandas as pd

from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.vocabulary import split_choice

# A winner this many standard errors behind the best is as good, and may carry a range on.
TIE_ERRORS = 2.0
# However far off the next measured size is, a win says little beyond this factor.
FURTHEST = 2.0


def stretches(winners: pd.DataFrame) -> list[list[Any]]:
    """From the smallest winning size on, take the choice that stays among the best for the most sizes in a row."""
    behind = winners.groupby("step").gain.transform("max") - winners.gain
    best: dict[int, dict[str, Any]] = {}
    for row in winners[behind <= TIE_ERRORS * winners.error.fillna(0)].itertuples():
        best.setdefault(row.step, {})[row.choice] = row

    def stretch(step: int, choice: str) -> list[Any]:
        rows: list[Any] = []
        while choice in best.get(step + len(rows), {}):
            rows.append(best[step + len(rows)][choice])
        return rows

    found, free = [], 0
    for step in sorted(best):
        if step >= free:
            rivals = (stretch(step, choice) for choice in best[step])
            found.append(max(rivals, key=lambda rows: (len(rows), sum(row.gain for row in rows))))
            free = step + len(found[-1])
    return found


def rule_for(group: Group, rows: list[Any]) -> Rule:
    speedup = math.exp(sum(row.gain for row in rows) / len(rows))
    return Rule(*group, rows[0].bytes, rows[-1].bytes, *split_choice(rows[0].choice), speedup)


def around(size: int, gain: float, floor: float, below: tuple[int, float], above: tuple[int, float]) -> tuple[int, int]:
    """The range in which a win at one size still gains `floor`.

    `below` and `above` are the next measured sizes, or 0, each with the choice's gain there, or NaN. A range stays
    within the sizes that were measured, unless this is the only one.
    """
    alone = not (below[0] or above[0])
    down, up = (_reach(size, gain, floor, *side) if side[0] or alone else 0 for side in (below, above))
    return size - _inward(size, size - size / math.exp(down), -1), size + _inward(size, size * math.expm1(up), 1)


def _reach(size: int, gain: float, floor: float, neighbour: int, its_gain: float) -> float:
    """As a logarithm. A time changes no more than its size does, nor then can the gain; a neighbour may say more."""
    gap = abs(math.log(neighbour / size)) if neighbour else math.inf
    by_line = 0 if math.isnan(its_gain) else gap * (gain - floor) / max(gain - its_gain, 1e-9)
    return min(max(gain - floor, by_line), gap / 2, math.log(FURTHEST))


def _inward(size: int, distance: float, direction: int) -> int:
    """A little less than `distance`, so that the edge is a round number and two ranges never meet."""
    whole = max(math.ceil(distance - 1e-6 * distance) - 1, 0)
    grain = 1 << max(whole.bit_length() - 3, 0)
    return max(whole - (direction * size + whole) % grain, 0)
