"""The sizes that confirming times beside the study's sweep."""

import math
from collections import Counter

from ridgepoint.collectives.logs.job_sizes import Message
from ridgepoint.collectives.plan import JOB_SIZES, Group
from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.vocabulary import least_size, parse_size

# A call costs about as much as moving this many bytes.
CALL_BYTES = 1 << 20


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
