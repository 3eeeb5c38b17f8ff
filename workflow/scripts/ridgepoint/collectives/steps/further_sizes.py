"""Sizes beside the study's sweep: between those at which a rule begins or ends, and those that confirming adds."""

import bisect
import math
from collections import Counter, defaultdict

import pandas as pd

from ridgepoint.collectives import plan
from ridgepoint.collectives.logs.job_sizes import Message
from ridgepoint.collectives.plan import JOB_SIZES, Launch
from ridgepoint.collectives.rules import Rule
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.vocabulary import AUTO, Group, least_size, parse_size

# A call costs about as much as moving this many bytes.
CALL_BYTES = 1 << 20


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


def named_sizes(settings: Settings, group: Group, rules: list[Rule], job: Counter[Message]) -> list[int]:
    """The user's, and those of the job that cost it most. The job's sizes that a rule covers come first."""
    cost = Counter[int]()
    for message, calls in job.items():
        if message.collective == group.collective and message.ranks in (group.ranks, None):
            cost[message.whole(group.ranks)] += calls * (message.whole(group.ranks) + CALL_BYTES)
    dearest = sorted(cost, key=lambda size: (any(rule.covers(size) for rule in rules), cost[size]), reverse=True)
    sizes = [*(parse_size(str(size)) or 0 for size in settings.confirm_sizes), *dearest[:JOB_SIZES]]
    return sorted({max(size, least_size(group.collective, group.ranks)) for size in sizes})


def for_untouched_rules(group: Group, rules: list[Rule], sizes: list[int]) -> list[int]:
    """A size inside each rule that none of `sizes` falls in: its middle, or the end that is next to them."""
    unit, found = least_size(group.collective, group.ranks), []
    for rule in rules:
        if not any(rule.covers(size) or rule.covers(size - size % unit) for size in sizes):
            middle = math.isqrt(max(rule.min_bytes, 1) * rule.max_bytes)
            size = rule.min_bytes if rule.min_bytes > max(sizes) else middle
            found.append(max(-(-size // unit) * unit, unit))
    return found
