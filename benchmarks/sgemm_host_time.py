"""What one call of `ridgepoint.sgemm` costs the host, beside torch's own product. Needs a GPU and torch."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch

import ridgepoint

CALLS, ROUNDS = 50, 15  # few enough calls that the stream's queue never fills, and makes the host wait


def host_microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return 1e6 * (time.perf_counter() - start) / CALLS


def main() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    normal = partial(torch.randn, device="cuda")
    cases = {f"{n}³": (torch.mm, normal(n, n), normal(n, n), {}) for n in (128, 1024, 2048)}
    cases["1024³ into out"] = (torch.mm, normal(1024, 1024), normal(1024, 1024), {"out": normal(1024, 1024)})
    cases["8×4096×4096, NT"] = (torch.mm, normal(8, 4096), normal(4096, 4096).T, {})
    cases["16 × 512³"] = (torch.bmm, normal(16, 512, 512), normal(16, 512, 512), {})

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; medians of {ROUNDS} rounds of {CALLS} calls")
    print(f"{'product':18}{'torch, µs':>11}{'sgemm, µs':>11}{'ratio':>7}")
    for name, (product, a, b, options) in cases.items():
        calls = [partial(function, a, b, **options) for function in (product, ridgepoint.sgemm)]
        rounds = [[host_microseconds(call) for call in calls] for _ in range(1 + ROUNDS)]
        theirs, ours = map(statistics.median, zip(*rounds[1:], strict=True))
        print(f"{name:18}{theirs:11.1f}{ours:11.1f}{ours / theirs:7.2f}")


if __name__ == "__main__":
    main()
