"""Which metrics a file lacks for its roofline, and the command that collects them."""

import pandas as pd

from ridgepoint.gpu.targets import INTEGRATED
from ridgepoint.ncu.metrics import DURATION
from ridgepoint.ncu.names import TENSOR
from ridgepoint.ncu.roofline import FMA, OPERATIONS, Rates, instruction_counters

COLLECT = (
    "Collect them with: ncu --set roofline --clock-control none -o profile YOUR_PROGRAM\n"
    "Then give profile.ncu-rep, or the output of: ncu --import profile.ncu-rep --csv --page raw --print-units base"
)


def shares_host_memory(launches: pd.DataFrame) -> pd.Series:
    """Such a chip has no DRAM counters to collect."""
    integrated = launches["capability"].isin([f"{major}.{minor}" for major, minor in INTEGRATED])
    return integrated & launches.filter(like="dram__bytes").isna().all(axis=1)


def describe_gaps(launches: pd.DataFrame, measured: Rates, uncounted: pd.Series, origin: str) -> str | None:
    gaps = {name: lacking for name, lacking in _gaps(launches, measured, uncounted).items() if lacking.any()}
    if not gaps:
        return None
    affected = pd.DataFrame(gaps).any(axis=1).sum()
    return "\n  ".join([f"{origin}: {affected} of {len(launches)} launches lack these metrics:", *gaps])


def _gaps(launches: pd.DataFrame, measured: Rates, uncounted: pd.Series) -> dict[str, pd.Series]:
    """For each metric, the launches that need it and have no form of it."""
    gaps = {DURATION: measured.seconds.isna(), "dram__bytes.sum.per_second": measured.gbps["dram"].isna()}
    no_work = ~(measured.gflops > 0).any(axis=1)
    for unit, operations in OPERATIONS.items():
        # A kernel that is known to do one kind of work is not asked for the others.
        needed = (measured.gflops[unit] > 0) | (no_work & measured.gflops[unit].isna())
        if unit == "fp16":
            most = measured.gflops[unit] == measured.gflops.max(axis=1)
            needed = (most & ~no_work) | uncounted.str.contains("FP16")
        for counters in (instruction_counters(name) for name in operations if not name.endswith("2")):
            forms = launches[[name for name in launches if name.startswith(tuple(counters)) and "peak" not in name]]
            gaps[f"{counters[0]}.sum.per_cycle_elapsed"] = needed & forms.isna().all(axis=1)
        gaps[f"{instruction_counters(FMA[unit])[1]}.sum.peak_sustained"] = needed & measured.peak_gflops[unit].isna()

    tensor = measured.gflops.drop(columns=list(OPERATIONS))
    gaps[f"{TENSOR}*.sum.per_cycle_elapsed"] = measured.gflops.isna().all(axis=1) | uncounted.str.contains("tensor")
    gaps[f"{TENSOR}*.sum.peak_sustained"] = ((tensor > 0) & measured.peak_gflops[tensor.columns].isna()).any(axis=1)
    gaps["dram__bytes.sum.peak_sustained"] = measured.peak_gbps["dram"].isna()
    for unit in ("sm", "dram"):
        clocks = launches.filter(regex=rf"^{unit}(sp)?__cycles_elapsed")
        gaps[f"{unit}__cycles_elapsed.avg.per_second"] = clocks.isna().all(axis=1)
    integrated = shares_host_memory(launches)
    gaps["lts__lts2xbar_cycles_active.sum.per_second"] = integrated & measured.gbps["l2"].isna()
    return {name: lacking & ~integrated if name.startswith("dram__") else lacking for name, lacking in gaps.items()}
