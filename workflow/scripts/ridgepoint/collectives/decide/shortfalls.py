"""The rank counts and the sets of hosts that are much slower than their peers."""

import statistics
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ridgepoint.collectives.cluster.hosts import compress, parse_hosts
from ridgepoint.collectives.vocabulary import AUTO, GROUP, Group, format_size
from ridgepoint.errors import RidgepointError

# Of the peers' bandwidth.
SHORT = 0.8


def shortfalls(times: pd.DataFrame, fits: pd.DataFrame) -> list[str]:
    return [*_rank_counts(times, fits), *_host_sets(times[(times.choice == AUTO) & (times.hosts != "")])]


def _rank_counts(times: pd.DataFrame, fits: pd.DataFrame) -> Iterator[str]:
    """Bus bandwidth should not depend on the rank count, as long as the same links carry it."""
    context = times.groupby(GROUP).agg(gpu=("gpu", "max"), hosts=("hosts", "max"), largest=("bytes", "max"))
    sound = fits.join(context, on=GROUP).query("half_bandwidth_bytes <= largest / 2").sort_values("ranks")
    ranks_a_node = (sound.ranks / sound.nodes).where(sound.nodes > 1, 0)
    for _, peers in sound.groupby(["collective", "gpu", ranks_a_node]):
        rows = list(peers.itertuples())
        good: list[Any] = []
        short: list[str] = []
        for row in rows:
            # One slow host slows every larger count, so the smaller ones that were good are a yardstick too.
            others = [[other.busbw_gbps for other in some if other is not row] for some in (rows, good)]
            usual = max((statistics.median(some) for some in others if some), default=0)
            if row.busbw_gbps >= SHORT * usual:
                good.append(row)
                continue
            added = _added(row.hosts, good[-1].hosts) if good and not short else ""
            short.append(f"{row.ranks} ranks ({row.busbw_gbps:.3g} GB/s against {usual:.3g}{added})")
        if short:
            yield f"{rows[0].collective} falls short of the other rank counts' bus bandwidth on {', '.join(short)}."


def _added(hosts: str, before: str) -> str:
    try:
        new = set(parse_hosts(hosts, "")) - set(parse_hosts(before, ""))
    except RidgepointError:
        return ""
    return f"; it adds {compress(new)}" if new else ""


def _host_sets(times: pd.DataFrame) -> Iterator[str]:
    for key, own in times.groupby(GROUP):
        if own.hosts.nunique() < 2 or (shared := own.pivot_table("time_us", "bytes", "hosts", "median").dropna()).empty:
            continue
        largest = shared.iloc[-1]
        shares = {hosts: largest.drop(hosts).median() / time_us for hosts, time_us in largest.items()}
        if short := [f"{hosts} ({share:.0%})" for hosts, share in shares.items() if share < SHORT]:
            group, size = Group(*key).describe(), format_size(largest.name)
            yield f"{group} falls short of the other hosts' bandwidth at {size} on {', '.join(short)}."
