"""What to try next, with what it should win where that can be estimated."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ridgepoint.explain.breakdown import MATRICES, Breakdown, OperatorRow
from ridgepoint.roofs.datasheets import datasheet_of
from ridgepoint.tabulate.formatting import clipped, duration, factor, percent, some
from ridgepoint.work.streaming import OPERANDS
from ridgepoint.work.tensors import REAL_PART, Cost

WORTH_SAYING = 0.01  # of the trace's time
WORTH_WAITING = 0.1  # less idle time than this share may be the profiler's own doing
STREAMING_SHARE = 0.85  # of DRAM's roof, which a fused kernel reaches
FUSABLE = {*OPERANDS, "copy", "cat", "sum", "mean", "amax", "_softmax", "_log_softmax", "native_dropout"}
ALIGNMENT_BYTES = 16

# What `exec` reaches on an H200 in whole programs; `python benchmarks/explain_programs.py` holds them to a run.
FITTED_GFLOPS, FITTED_GBPS = 989_400, 4800  # that card's datasheet
PRODUCT_START_MS, PRODUCT_GFLOPS, SPLIT_GBPS, RESULT_GBPS = 0.012, 245_000, 3500, 4000
ATTENTION_START_MS, FORWARD_GFLOPS, BACKWARD_GFLOPS, ATTENTION_GBPS = 0.020, 140_000, 95_000, 1500
PRODUCT_HOST_MS, ATTENTION_HOST_MS = 0.02, 0.2  # more than torch takes for the call
LEAST_ATTENTION_FLOPS, LEAST_SOLVER_FLOPS = 2.6e9, 4e10
# Only the products inside these get faster.
SAVED_MS_PER_GFLOP = {
    "aten::linalg_solve_triangular": 0.019,
    "aten::linalg_cholesky_ex": 0.0107,
    "aten::linalg_lu_factor_ex": 0.0145,
}
# The attention that `exec` takes, unless it has dropout, which is this argument.
DROPOUT_PLACES = {
    "aten::_scaled_dot_product_efficient_attention": 5,
    "aten::_scaled_dot_product_efficient_attention_backward": 9,
}
LEAST_GAIN_MS = 0.010  # a product that would win less is left to cuBLAS


@dataclass(frozen=True)
class Advice:
    topic: str
    text: str
    stake_ms: float  # over the whole trace
    rows: list[OperatorRow]
    for_rows: str  # what each of them is told
    is_estimate: bool = True  # of the gain; otherwise the stake is only the time that it is about

    @property
    def gain_ms(self) -> float | None:
        return self.stake_ms if self.is_estimate else None


def advise(breakdown: Breakdown) -> list[Advice]:
    """The largest stake first. It also gives each row its own advice."""
    finders = (_exec, _fusion, _optimiser, _alignment, _pageable, _waiting, _collectives)
    found = [advice for finder in finders for advice in finder(breakdown)]
    for advice in found:
        for row in advice.rows:
            row.advice.append(advice.for_rows)
    for row in breakdown.rows:
        if row.rating and row.rating.above_roof:
            row.advice.insert(0, why_above_roof(row))
    worth = [each for each in found if each.stake_ms >= WORTH_SAYING * breakdown.gpu_ms]
    return sorted(worth, key=lambda advice: -advice.stake_ms)


def why_above_roof(row: OperatorRow) -> str:
    assert row.rating
    if row.rating.wall == "compute":
        return f"It is {row.rating.doubt}."
    return (
        "It is faster than DRAM's roof allows: operands that fit in the L2 cache need not come from DRAM, and a trace "
        "does not show that two operands are one tensor, or that indices repeat."
    )


def numbered(breakdown: Breakdown, rows: Iterable[OperatorRow]) -> str:
    """`row 3`, or `rows 1, 4, 9 and 6 more`."""
    wanted = set(rows)
    numbers = [str(number) for number, row in enumerate(breakdown.rows, start=1) if row in wanted]
    return f"{'row' if len(numbers) == 1 else 'rows'} {some(numbers, 3)}"


def _gain(breakdown: Breakdown, ms: float) -> str:
    return f"{duration(breakdown.per_step(ms))} {breakdown.span}"


def _exec(breakdown: Breakdown) -> Iterator[Advice]:
    sheet = datasheet_of(breakdown.roofs.gpu) if breakdown.roofs else None
    if not (sheet and sheet.key.startswith(("h100", "h200", "gh200", "a100"))):
        return
    scales = sheet.ceilings["tensor_fp16_gflops"] / FITTED_GFLOPS, sheet.dram_gbps / FITTED_GBPS
    gains = {
        row: gain
        for row in breakdown.rows
        if (gain := row.ms - row.calls * ms_under_exec(row, *scales)) > row.calls * LEAST_GAIN_MS
    }
    if not gains:
        return
    for_rows = "`ridgepoint exec` runs it on tensor cores, at FP32's accuracy."
    if sheet.key.startswith("a100"):
        stake = sum(row.ms for row in gains)
        text = (
            f"`ridgepoint exec -- COMMAND` may speed up the FP32 work of {numbered(breakdown, gains)}, which takes "
            f"{_gain(breakdown, stake)}. There is no estimate for this card."
        )
        yield Advice("exec", text, stake, list(gains), for_rows, is_estimate=False)
        return
    saved = sum(gains.values())
    wall, busy = breakdown.unprofiled_ms, breakdown.wall_ms - breakdown.idle_ms
    saved *= busy / (busy + breakdown.overlap_ms)  # what ran side by side is not won twice
    caveat = " It wins less if the host then sets the pace."
    if breakdown.host_step_ms and breakdown.whole_steps:
        launching = sum(
            row.calls * (ATTENTION_HOST_MS if row.op in DROPOUT_PLACES else PRODUCT_HOST_MS) for row in gains
        )
        room = wall - breakdown.host_step_ms * breakdown.whole_steps - launching
        caveat = ""
        if room < saved:
            caveat, saved = f" The GPU would win {_gain(breakdown, saved)}, but the host then sets the pace.", room
    whole = factor(wall / (wall - saved))
    text = (
        f"`ridgepoint exec -- COMMAND` should win about {_gain(breakdown, saved)}, for {whole} the speed, on the FP32 "
        f"products and attention of {numbered(breakdown, gains)}. It keeps FP32's accuracy, and changes no code."
        f"{caveat}"
    )
    yield Advice("exec", text, saved, list(gains), for_rows)


def ms_under_exec(row: OperatorRow, math_scale: float, memory_scale: float) -> float:
    """Of one call. Infinite for what `exec` does not take."""
    cost, ran = row.operation.cost, (row.operation.unit, row.operation.products)
    if not cost or REAL_PART.get(row.dtype or "", row.dtype) != "float32":
        return math.inf
    if row.op in DROPOUT_PLACES and ran == ("tensor_tf32", 3):
        dropout = (row.operation.arguments or [])[DROPOUT_PLACES[row.op]]
        if dropout != 0 or cost.flops < LEAST_ATTENTION_FLOPS:
            return math.inf
        computing = cost.flops / (BACKWARD_GFLOPS if row.op.endswith("backward") else FORWARD_GFLOPS)
        moving = cost.work.bytes / ATTENTION_GBPS
        return ATTENTION_START_MS + (computing / math_scale + moving / memory_scale) / 1e6
    if row.op in SAVED_MS_PER_GFLOP and ran == ("ffma", 1) and cost.flops >= LEAST_SOLVER_FLOPS:
        is_batch = row.tensors[0].numel > math.prod(row.tensors[0].shape[-2:])
        return math.inf if is_batch else row.ms / row.calls - SAVED_MS_PER_GFLOP[row.op] * cost.flops / 1e9
    if row.op in MATRICES and ran == ("ffma", 1):
        a, b = row.tensors[-2:]
        if min(*a.shape[-2:], b.shape[-1]) <= 1:  # cuBLAS's gemv, which exec never sees
            return math.inf
        padding = math.prod(64 * math.ceil(side / 64) / side for side in (*a.shape[-2:], b.shape[-1]))
        computing = padding * cost.flops / PRODUCT_GFLOPS / math_scale
        splitting, storing = (a.nbytes + b.nbytes) / SPLIT_GBPS, cost.created / RESULT_GBPS
        return PRODUCT_START_MS + (computing + (splitting + storing) / memory_scale) / 1e6
    return math.inf


def _fusion(breakdown: Breakdown) -> Iterator[Advice]:
    """A result that the next operator reads need not pass through DRAM. Equal sizes are all the sign there is of it."""
    if not breakdown.roofs:
        return
    bytes_per_ms = STREAMING_SHARE * 1e6 * breakdown.roofs.ceilings["dram_gbps"]
    gains = {}
    for run, count in Counter(_fusable_runs(breakdown.sequence)).items():
        costs = [row.operation.cost for row in run if row.operation.cost]
        moved = sum(cost.work.bytes for cost in costs) - 2 * sum(map(_result_bytes, costs[:-1]))
        times = [row.ms / row.calls for row in run]
        # One operator again and again is more likely at work on separate tensors.
        if len({row.op for row in run}) > 1 and (gain := sum(times) - max(moved / bytes_per_ms, min(times))) > 0:
            gains[run] = count * gain
    if gains:
        best = max(gains, key=gains.__getitem__)
        text = (
            f"Fusing runs of elementwise operators, as torch.compile does, would win up to "
            f"{_gain(breakdown, sum(gains.values()))}. The best run, with {duration(breakdown.per_step(gains[best]))}, "
            f"is {some((row.op.removeprefix('aten::') for row in best), 6)} ({numbered(breakdown, best)})."
        )
        rows = list(dict.fromkeys(row for run in gains for row in run))
        yield Advice("fusion", text, sum(gains.values()), rows, "Fuse it with its neighbours, as torch.compile does.")


def _fusable_runs(sequence: list[OperatorRow]) -> Iterator[tuple[OperatorRow, ...]]:
    fusable = {row: row.op.removeprefix("aten::").removesuffix("_") in FUSABLE for row in set(sequence)}
    run: list[OperatorRow] = []
    result = None
    for row in sequence:
        cost = row.operation.cost if fusable[row] else None
        if not (cost and any(size == result for _, size in cost.reads)):
            if len(run) > 1:
                yield tuple(run)
            run = []
        result = _result_bytes(cost) if cost else None
        run.append(row)
    if len(run) > 1:
        yield tuple(run)


def _result_bytes(cost: Cost) -> int:
    return cost.created + sum(size for _, size in cost.writes)


def _optimiser(breakdown: Breakdown) -> Iterator[Advice]:
    """Adam's last update makes four passes over the parameters' size, and all of a fused Adam makes seven."""
    update = sum(row.floor_ms or 0 for row in breakdown.rows if row.op == "aten::_foreach_addcdiv_")
    steps = ("mul_", "lerp_", "addcmul_", "sqrt", "div_", "add_", "addcdiv_")
    rows = _rows(breakdown, lambda row: row.op.removeprefix("aten::_foreach_") in steps)
    if update and any(row.op == "aten::_foreach_lerp_" for row in rows):
        gain = sum(row.ms for row in rows) - 7 / 4 * update / STREAMING_SHARE
        text = f"Adam with `fused=True` would win up to {_gain(breakdown, gain)} ({numbered(breakdown, rows)})."
        yield Advice("optimiser", text, gain, rows, "Give the optimiser `fused=True`.")


def _alignment(breakdown: Breakdown) -> Iterator[Advice]:
    odd = {row: sides for row in breakdown.rows if row.lost_ms and (sides := _misaligned_sides(row))}
    if odd:
        lost = sum(max(row.lost_ms or 0, 0) for row in odd)
        padded = some(f"{side} to {64 * math.ceil(side / 64)}" for sides in odd.values() for side in sides)
        text = (
            f"The tensor cores' fast kernels need rows that are a multiple of {ALIGNMENT_BYTES} bytes. "
            f"Padding {padded} would win up to {_gain(breakdown, lost)} ({numbered(breakdown, odd)})."
        )
        yield Advice("alignment", text, lost, list(odd), "A size misses the tensor cores' alignment: pad it to 64.")


def _misaligned_sides(row: OperatorRow) -> list[int]:
    """The lengths of the operands' and the result's rows in memory."""
    if row.op not in MATRICES or not row.operation.unit.startswith("tensor") or row.operation.products > 1:
        return []
    a, b = row.tensors[-2:]
    sides = [max(each.strides[-2:]) if each.strides else each.shape[-1] for each in (a, b)] + [b.shape[-1]]
    return [side for side in sides if side > ALIGNMENT_BYTES and side * a.itemsize % ALIGNMENT_BYTES]


def _pageable(breakdown: Breakdown) -> Iterator[Advice]:
    if rows := _rows(breakdown, lambda row: row.operation.over_link and "Pageable" in row.op and bool(row.lost_ms)):
        lost = sum(row.lost_ms or 0 for row in rows)
        remedy = "Use pinned memory, with `non_blocking=True`."
        text = (
            f"Copies from or to pageable memory lose {_gain(breakdown, lost)} ({numbered(breakdown, rows)}). {remedy}"
        )
        yield Advice("copies", text, lost, rows, remedy)


def _waiting(breakdown: Breakdown) -> Iterator[Advice]:
    idle = breakdown.unprofiled_ms - (breakdown.wall_ms - breakdown.idle_ms)
    if idle <= WORTH_WAITING * breakdown.unprofiled_ms:
        return
    by_name: dict[str, float] = defaultdict(float)
    for row in breakdown.rows:
        by_name[row.op] += row.idle_ms
    longest = sorted(by_name.items(), key=lambda each: -each[1])[:3]
    places = [f"{clipped(name, 56)} ({duration(breakdown.per_step(ms))})" for name, ms in longest if ms]
    text = f"The GPU waits {_gain(breakdown, breakdown.idle_ms)} for the host, most of all before {some(places)}."
    if reads := sum(row.calls for row in _rows(breakdown, lambda row: "DtoH" in row.op)):
        text += (
            f" The host stops to read a result, as `.item()` does, {breakdown.per_step(reads):.3g}× {breakdown.span}."
        )
    if breakdown.loading_ms > WORTH_WAITING * breakdown.idle_ms:
        text += f" It spends {_gain(breakdown, breakdown.loading_ms)} in a DataLoader, which may need more workers."
    text += " A larger batch or CUDA graphs give the host less to do."
    rows = _rows(breakdown, lambda row: row.idle_ms > WORTH_WAITING * breakdown.idle_ms)
    yield Advice("idle", text, idle, rows, "The GPU waits for the host to launch it.", is_estimate=False)


def _collectives(breakdown: Breakdown) -> Iterator[Advice]:
    if breakdown.collective_ms > WORTH_WAITING * breakdown.wall_ms:
        share = percent(100 * breakdown.collective_ms / breakdown.wall_ms)
        text = (
            f"Collectives that nothing overlaps take {share} of the "
            "time, which includes waiting for other ranks. A folder of all ranks' traces shows the slowest, and "
            "`ridgepoint collectives` whether the library is well tuned."
        )
        yield Advice("collectives", text, breakdown.collective_ms, [], "", is_estimate=False)


def _rows(breakdown: Breakdown, wanted: Callable[[OperatorRow], bool]) -> list[OperatorRow]:
    return [row for row in breakdown.rows if wanted(row)]
