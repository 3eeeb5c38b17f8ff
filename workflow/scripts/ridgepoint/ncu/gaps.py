"""Which metrics a file lacks for its roofline, and the command that collects them."""

import pandas as pd

from ridgepoint.ncu.metrics import DURATION, TENSOR_PIPE
from ridgepoint.ncu.names import TENSOR
from ridgepoint.ncu.roofline import FMA, OPERATIONS, Rates, instruction_counters

COLLECT = (
    "Collect them with: ncu --set roofline --clock-control none -o profile YOUR_PROGRAM\n"
    "Then give profile.ncu-rep, or the output of: ncu --import profile.ncu-rep --csv --page raw --print-units base"
)
# Register moves alone keep the tensor pipe about 1% busy.
TENSOR_PIPE_IN_USE_PCT = 5


def describe_gaps(launches: pd.DataFrame, measured: Rates, origin: str) -> str | None:
    gaps = {name: lacking for name, lacking in _gaps(launches, measured).items() if lacking.any()}
    if not gaps:
        return None
    affected = pd.DataFrame(gaps).any(axis=1).sum()
    return f"{origin}: {affected} of {len(launches)} launches lack these metrics:" + "".join(
        f"\n  {name}" for name in gaps
    )


def _gaps(launches: pd.DataFrame, measured: Rates) -> dict[str, pd.Series]:
    """For each metric, the launches that need it and have no form of it."""
    gaps = {DURATION: measured.seconds.isna(), "dram__bytes.sum.per_second": measured.gbps["dram"].isna()}
    no_work = ~(measured.gflops > 0).any(axis=1)
    for unit, operations in OPERATIONS.items():
        # A kernel that is known to do one kind of work is not asked for the others.
        needed = (measured.gflops[unit] > 0) | (no_work & measured.gflops[unit].isna())
        for counters in (instruction_counters(name) for name in operations if not name.endswith("2")):
            forms = launches[[name for name in launches if name.startswith(tuple(counters)) and "peak" not in name]]
            gaps[f"{counters[0]}.sum.per_cycle_elapsed"] = needed & forms.isna().all(axis=1)
        gaps[f"{instruction_counters(FMA[unit])[1]}.sum.peak_sustained"] = needed & measured.peak_gflops[unit].isna()

    tensor = measured.gflops.drop(columns=list(OPERATIONS))
    pipe_in_use = launches.get(TENSOR_PIPE, 0) > TENSOR_PIPE_IN_USE_PCT
    uncounted = measured.gflops.isna().all(axis=1) | pipe_in_use
    gaps[f"{TENSOR}*.sum.per_cycle_elapsed"] = uncounted & ~(tensor > 0).any(axis=1)
    gaps[f"{TENSOR}*.sum.peak_sustained"] = ((tensor > 0) & measured.peak_gflops[tensor.columns].isna()).any(axis=1)
    gaps["dram__bytes.sum.peak_sustained"] = measured.peak_gbps["dram"].isna()
    for unit in ("sm", "dram"):
        clocks = launches.filter(regex=rf"^{unit}(sp)?__cycles_elapsed")
        gaps[f"{unit}__cycles_elapsed.avg.per_second"] = clocks.isna().all(axis=1)
    return gaps
