"""ncu output whose every number is invented, for tests and benchmarks. It is no measurement."""

import csv
import io

from ridgepoint.core.files import write_json
from ridgepoint.ncu import metrics

HERTZ = 2e9
IDENTITY = ["ID", "Process ID", "Kernel Name", "CC"]
FFMA = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum.per_cycle_elapsed"
DFMA = FFMA.replace("ffma", "dfma")
DRAM = "dram__bytes.sum.per_second"
HGMMA = "sm__ops_path_tensor_op_hgmma_src_fp16_sparsity_off.sum"
ANY_FP16 = "sm__ops_path_tensor_src_fp16.sum"


def roofline_launch(*, us=1000.0, fp32=0.0, fp64=0.0, tensor=0.0, dram=100.0, l2=1000.0, l1=2000.0):
    """Rates in GFLOP/s and GB/s. The peaks are 64, 32 and 1000 TFLOP/s, and 3, 8 and 32 TB/s."""
    per_cycle = 1e9 / HERTZ
    return {
        metrics.DURATION: us * 1e3,
        **{f"{unit}__cycles_elapsed.avg.per_second": HERTZ for unit in ("sm", "smsp", "dram", "lts")},
        **{FFMA.replace("ffma", name): 0 for name in ("fadd", "fmul", "dadd", "dmul")},
        FFMA: fp32 * per_cycle / 2,
        DFMA: fp64 * per_cycle / 2,
        "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained": 16_000,
        "sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained": 8000,
        f"{HGMMA}.per_cycle_elapsed": tensor * per_cycle,
        f"{HGMMA}.peak_sustained": 500_000,
        f"{ANY_FP16}.per_cycle_elapsed": tensor * per_cycle,
        f"{ANY_FP16}.peak_sustained": 1_000_000,
        DRAM: dram * 1e9,
        "dram__bytes.sum.peak_sustained": 1500,
        "lts__lts2xbar_cycles_active.sum.per_second": l2 * 1e9 / 32,
        "lts__lts2xbar_cycles_active.sum.peak_sustained": 125,
        "l1tex__lsu_writeback_active_mem_lgds.sum.per_second": l1 * 1e9 / 128,
        "l1tex__lsu_writeback_active_mem_lgds.sum.peak_sustained": 125,
    }


def counters(**changes):
    """The diagnosis's counters for a kernel that keeps nothing busy. Keywords are the names in ncu.metrics."""
    values = {
        "SM_THROUGHPUT": 20.5, "DRAM_THROUGHPUT": 5, "SECTOR_USE": 100, "BANK_CONFLICTS": 0, "OCCUPANCY": 75,
        "REGISTERS": 32, "DURATION": 1e6, "FMA_PIPE": 10, "TENSOR_PIPE": 0, "ISSUE_SLOTS": 20, "L1_THROUGHPUT": 15,
        "L2_THROUGHPUT": 10, "WAVEFRONTS": 1000, "SHARED_WAVEFRONTS": 0, "LOAD_SECTORS": 400, "LOAD_REQUESTS": 100,
        "BLOCKS": 4096, "SM_COUNT": 132,
    }  # fmt: skip
    return {getattr(metrics, name): value for name, value in (values | changes).items()}


def english(value):
    return f"{value:,.0f}" if value == int(value) else f"{value:,.2f}"


def raw_page(launches, number=english, **dialect):
    """`launches` are pairs of a kernel's name and its metrics."""
    names = list(launches[0][1])
    rows = [[*IDENTITY, *names], [*[""] * len(IDENTITY), *map(_unit, names)]]
    for index, (kernel, values) in enumerate(launches):
        rows.append([index, 1, kernel, "9.0", *(number(values[name]) for name in names)])
    return _text(rows, dialect)


def details_page(launches, number=english, **dialect):
    rows = [[*IDENTITY, "Section Name", "Metric Name", "Metric Unit", "Metric Value", "Rule Name"]]
    for index, (kernel, values) in enumerate(launches):
        rows += [[index, 1, kernel, "9.0", "Metrics", name, _unit(name), number(values[name])] for name in values]
    return _text(rows, dialect)


def write_profile(folder, kernel, roofline=(), diagnosis=(), shape=(2048, 2048, 2048), status="ok", reason=""):
    texts = {"metrics_csv": diagnosis or [("made_up", counters())], "roofline_csv": roofline}
    profile = {key: raw_page(launches) if status == "ok" else "" for key, launches in texts.items()}
    profile |= {"kernel": kernel, "status": status, "reason": reason, "metrics_shape": shape, "roofline_shape": shape}
    write_json(folder / f"prof_{kernel}.json", profile)
    return folder / f"prof_{kernel}.json"


def _unit(name):
    return {metrics.DURATION: "ns", DRAM: "byte/s"}.get(name, "hz" if name.endswith("per_second") else "")


def _text(rows, dialect):
    text = io.StringIO()
    csv.writer(text, **({"quoting": csv.QUOTE_ALL, "lineterminator": "\n"} | dialect)).writerows(rows)
    return text.getvalue()
