"""From the sizes that won to rules with ranges."""

import math
from typing import Any

import pandas as pd

from ridgepoint.collectives.rules import Rule
from ridgepoint.collectives.vocabulary import GROUP, split_choice

# A winner this many standard errors behind the best is as good, and may carry a range on.
TIE_ERRORS = 2.0
# However far off the next measured size is, a win says little beyond this factor.
FURTHEST = 2.0


def rules_for(compared: pd.DataFrame, times: pd.DataFrame, floor: float | None) -> dict[Rule, list[int]]:
    """Each rule, with the labels of its rows. With a `floor`, a win at one size extends as far as it gains that."""
    gain_at = compared.set_index([*GROUP, "bytes", "choice"]).gain.to_dict()
    measured = times.groupby(GROUP).bytes.unique().to_dict()
    rules = {}
    for key, own in compared[compared.wins].groupby(GROUP):
        sizes = [0, *sorted(map(int, measured[key])), 0]
        for rows in _stretches(own):
            row, ends = rows[0], (rows[0].bytes, rows[-1].bytes)
            if floor is not None and len(rows) == 1:
                beside = sizes[row.step], sizes[row.step + 2]
                sides = [(size, gain_at.get((*key, size, row.choice), math.nan)) for size in beside]
                ends = _around(row.bytes, row.gain, floor, sides)
            speedup = math.exp(sum(row.gain for row in rows) / len(rows))
            rule = Rule(row.collective, row.nodes, row.ranks, *ends, *split_choice(row.choice), speedup)
            rules[rule] = [row.Index for row in rows]
    return rules


def _stretches(winners: pd.DataFrame) -> list[list[Any]]:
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


def _around(size: int, gain: float, floor: float, sides: list[tuple[int, float]]) -> tuple[int, int]:
    """The range in which a win at one size still gains `floor`.

    `sides` are the next measured sizes below and above, or 0, each with the choice's gain there, or NaN. A range stays
    within the sizes that were measured, unless this is the only one.
    """
    alone = not any(neighbour for neighbour, _ in sides)
    down, up = (_reach(size, gain, floor, *side) if side[0] or alone else 0 for side in sides)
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
