"""What is said when the command has ended."""

from collections import Counter

from ridgepoint.api.exec.tally import Tally
from ridgepoint.report.words import counted

MAIN_REASONS = 3


def summary(tally: Tally, obstacle: str) -> str:
    calls = sum(counts.calls for counts in tally.values())
    seen = f"saw {counted(calls, 'product')}" if calls else "saw no cuBLAS call"
    if obstacle:
        return f"{seen} and took nothing: {obstacle}"
    if not calls:
        return f"{seen} for a matrix product, so took nothing (JAX, for one, loads cuBLAS out of our reach)"
    left_calls: Counter[str] = Counter()
    left_flops: Counter[str] = Counter()
    for product, counts in tally.items():
        left_calls.update(counts.left)
        left_flops.update({reason: number * product.flops for reason, number in counts.left.items()})
    flops = sum(product.flops * counts.calls for product, counts in tally.items())
    share = _percent(flops - left_flops.total(), flops)
    line = f"{seen} and took {calls - left_calls.total():,}, with {share} of the FLOPs"
    reasons = [
        f"{reason} ({left_calls[reason]:,}, with {_percent(left, flops)})"
        for reason, left in left_flops.most_common(MAIN_REASONS)
    ]
    return f"{line}. Left to cuBLAS: {'; '.join(reasons)}" if reasons else line


def check_summary(tally: Tally) -> str:
    checks = sum(counts.checks for counts in tally.values())
    if not checks:
        return "checked nothing: no product was taken outside a graph capture with memory to spare for a copy of C"
    ours = max(counts.error for counts in tally.values())
    theirs = max(counts.cublas_error for counts in tally.values())
    errors = f"largest error {ours:.2g} of |A|·|B|, cuBLAS's {theirs:.2g}"
    line = f"checked {counted(checks, 'product')} against float64: {errors}"
    broken = [product for product, counts in tally.items() if counts.broken]
    if not broken:
        return f"{line}; our bound holds"
    worst = max(broken, key=lambda product: tally[product].error)
    return f"{line}; our bound is BROKEN, worst by {worst}. Do not trust this run's results: run without `exec`"


def _percent(part: int, whole: int) -> str:
    return f"{100 * part / (whole or 1):.1f}%"
