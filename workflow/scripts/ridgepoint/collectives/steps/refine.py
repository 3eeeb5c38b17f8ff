"""Launches between the sizes at which a rule begins or ends, so that its edges are measured."""

import bisect
import math
from collections import defaultdict

import pandas as pd

from ridgepoint.collectives import plan
from ridgepoint.collectives.plan import Group, Launch
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.vocabulary import AUTO, least_size


def edge_launches(settings: Settings, rules: list[Rule], table: pd.DataFrame) -> list[Launch]:
    """The study's sweep, shifted by part of a step, lands in every gap at once. So a group's edges share launches."""
    measured = table.groupby(["collective", "ranks"]).bytes.unique()
    groups = {(group.collective, group.ranks): group for group in plan.groups(settings)}
    bases: dict[tuple[Group, float], list[int]] = defaultdict(list)
    choices: dict[Group, set[str]] = defaultdict(set)
    for rule in rules:
        group, sizes = groups[rule.collective, rule.ranks], sorted(map(int, measured[rule.collective, rule.ranks]))
        choices[group].add(rule.choice)
        for above in (sizes.index(rule.min_bytes), sizes.index(rule.max_bytes) + 1):
            if 0 < above < len(sizes) and (between := _between(settings, group, sizes[above - 1], sizes[above])):
                bases[group, between[1]].append(between[0])
    spans = [(group, int(min(own) * shift), max(own) // min(own)) for (group, shift), own in bases.items()]
    return [
        Launch(group, choice, repeat, (first, first * factor))
        for repeat in plan.rounds(settings)
        for group, first, factor in spans
        for choice in plan.rotated([AUTO, *sorted(choices[group])], repeat)
    ]


def _between(settings: Settings, group: Group, below: int, above: int) -> tuple[int, float] | None:
    """A size of the sweep, and the round factor that takes it to the middle of the gap."""
    middle = math.sqrt(below * above)
    base = settings.sizes[max(bisect.bisect(settings.sizes, middle) - 1, 0)]
    shift = round(4 * middle / base) / 4
    # Smaller sizes would be rounded back to where they came from.
    distinct = base >= 4 * least_size(group.collective, group.ranks)
    return (base, shift) if distinct and below * 1.05 < base * shift < above / 1.05 else None
