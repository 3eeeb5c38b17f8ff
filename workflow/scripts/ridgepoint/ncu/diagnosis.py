"""What limits a kernel, in a sentence, from its counters alone."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ridgepoint.ncu import metrics

# A part of the chip limits a kernel from this share of its peak, which is also where ncu's own rules draw the line.
BUSY_PCT = 60
UNCOALESCED_SECTOR_USE_PCT = 50
SECTORS_OF_A_COALESCED_LOAD = 4  # 32 threads, each 4 bytes
CONFLICT_SHARE = 0.25
FEW_BLOCKS_PER_SM = 0.75
LOW_OCCUPANCY_PCT = 30
# Every FMA takes an issue slot. Above this share of the slots, the FMAs are what fills them.
FMA_SHARE_OF_ISSUE = 0.7
# sm__throughput is the busiest of many pipes. This far above the named parts, it is one that was not collected.
OTHER_PIPE_MARGIN_PCT = 10
# What DRAM delivers passes through L2. With DRAM this close behind, L2 is busy only with that.
STREAMING_MARGIN_PCT = 10

PARTS = {
    metrics.DRAM_THROUGHPUT: "DRAM",
    metrics.L2_THROUGHPUT: "L2",
    metrics.L1_THROUGHPUT: "L1",
    metrics.FMA_PIPE: "the FMA pipe",
    metrics.TENSOR_PIPE: "the tensor pipe",
    metrics.ISSUE_SLOTS: "instruction issue",
}
MEMORY = (metrics.DRAM_THROUGHPUT, metrics.L2_THROUGHPUT, metrics.L1_THROUGHPUT)

Counters = Mapping[str, float]


class Diagnosis(NamedTuple):
    limit: str
    evidence: str

    @property
    def sentence(self) -> str:
        return f"Limited by {self.limit}: {self.evidence}."


def diagnose(counters: Counters) -> Diagnosis | None:
    """`counters` has every metric of SIX_METRICS and DIAGNOSIS_METRICS, NaN if not measured. None if too many are."""
    # GB10 has no DRAM counters, and is judged by its other parts.
    if math.isnan(counters[metrics.DRAM_THROUGHPUT]):
        counters = {**counters, metrics.DRAM_THROUGHPUT: -math.inf}
    if any(math.isnan(counters[part]) for part in PARTS):
        return None
    busiest = max(PARTS, key=lambda part: counters[part])
    busy = counters[busiest] >= BUSY_PCT
    if not busy and counters[metrics.BLOCKS] < FEW_BLOCKS_PER_SM * counters[metrics.SM_COUNT]:
        grid = f"a grid of {counters[metrics.BLOCKS]:,.0f} for {counters[metrics.SM_COUNT]:.0f} SMs"
        return Diagnosis("too few blocks", f"{grid} leaves SMs idle, and {_load(counters, busiest)}")
    if counters[metrics.SM_THROUGHPUT] >= max(BUSY_PCT, counters[busiest] + OTHER_PIPE_MARGIN_PCT):
        pipe = f"a pipe such as FP64 or special functions is at {counters[metrics.SM_THROUGHPUT]:.0f}% of its peak"
        return Diagnosis("another SM pipe", f"{pipe}, while {_load(counters, metrics.FMA_PIPE)}")
    if (busiest in MEMORY or not busy) and (found := _uncoalesced(counters, busiest)):
        return found
    if not busy:
        return _waiting(counters, busiest)
    return _memory(counters, busiest) if busiest in MEMORY else _arithmetic(counters, busiest)


def _uncoalesced(counters: Counters, busiest: str) -> Diagnosis | None:
    use, sectors = counters[metrics.SECTOR_USE], _ratio(counters, metrics.LOAD_SECTORS, metrics.LOAD_REQUESTS)
    # A broadcast also uses little of its sector, but fetches only one. Zero means no ordinary loads at all.
    wasteful = 0 < use < UNCOALESCED_SECTOR_USE_PCT and sectors > SECTORS_OF_A_COALESCED_LOAD
    if not wasteful or (busiest != metrics.DRAM_THROUGHPUT and _shared_share(counters) > 0.5):
        return None
    loads = f"a warp's global load touches {sectors:.1f} sectors and uses {use:.1f}% of their bytes"
    return Diagnosis("uncoalesced loads", f"{loads}, and {_load(counters, busiest)}")


def _memory(counters: Counters, busiest: str) -> Diagnosis:
    arithmetic = max(metrics.FMA_PIPE, metrics.TENSOR_PIPE, key=lambda part: counters[part])
    streams = counters[metrics.DRAM_THROUGHPUT] >= max(BUSY_PCT, counters[busiest] - STREAMING_MARGIN_PCT)
    if busiest == metrics.L2_THROUGHPUT and streams:
        busiest = metrics.DRAM_THROUGHPUT
    load, rest = _load(counters, busiest), f"while {_load(counters, arithmetic)}"
    if busiest != metrics.L1_THROUGHPUT:
        return Diagnosis(f"{PARTS[busiest]} bandwidth", f"{load}, {rest}")
    shared = _shared_share(counters)
    if shared <= 0.5:
        return Diagnosis("L1 traffic", f"{load} and {1 - shared:.0%} of its accesses are to global memory, {rest}")
    conflicts = _ratio(counters, metrics.BANK_CONFLICTS, metrics.SHARED_WAVEFRONTS)
    if conflicts >= CONFLICT_SHARE:
        return Diagnosis("bank conflicts", f"{load} and conflicts make {conflicts:.0%} of its shared accesses, {rest}")
    return Diagnosis("shared-memory traffic", f"{load} and {shared:.0%} of its accesses are to shared memory, {rest}")


def _arithmetic(counters: Counters, busiest: str) -> Diagnosis:
    fma, issue = counters[metrics.FMA_PIPE], counters[metrics.ISSUE_SLOTS]
    slots = f"{issue:.0f}% of issue slots"
    rest = f"while {_load(counters, max(MEMORY, key=lambda part: counters[part]))}"
    if busiest == metrics.TENSOR_PIPE:
        return Diagnosis("the tensor cores", f"{_load(counters, busiest)}, {rest}")
    if fma >= FMA_SHARE_OF_ISSUE * issue:
        return Diagnosis("the FMA pipe", f"it is at {fma:.0f}% of its peak with {slots} used, {rest}")
    return Diagnosis("instruction issue", f"{slots} are used, while {_load(counters, metrics.FMA_PIPE)}")


def _waiting(counters: Counters, busiest: str) -> Diagnosis:
    occupancy = counters[metrics.OCCUPANCY]
    idle = f"no part is busy ({_load(counters, busiest)}, the most of any)"
    warps = f"{occupancy:.0f}% of warp slots are filled, at {counters[metrics.REGISTERS]:.0f} registers a thread"
    if occupancy < LOW_OCCUPANCY_PCT:
        return Diagnosis("low occupancy", f"{idle} and only {warps}")
    return Diagnosis("latency", f"{idle} although {warps}")


def _load(counters: Counters, part: str) -> str:
    return f"{PARTS[part]} is at {counters[part]:.0f}% of its peak"


def _shared_share(counters: Counters) -> float:
    return _ratio(counters, metrics.SHARED_WAVEFRONTS, metrics.WAVEFRONTS)


def _ratio(counters: Counters, part: str, whole: str) -> float:
    return counters[part] / counters[whole] if counters[whole] > 0 else 0.0
