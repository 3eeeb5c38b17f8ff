"""What `exec` gains on complex products and on torch's solvers. Needs torch and a GPU.

The same calls are timed in a plain process and in one under `exec`, each as the least of four.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def definite(side: int) -> torch.Tensor:
    factor = normal(side, side)
    return factor @ factor.T / side + torch.eye(side, device="cuda")


def calls() -> Iterator[tuple[str, Callable[[], object]]]:
    for side in (1024, 4096, 8192):
        a, b = normal(2, side, side, dtype=torch.complex64)
        yield f"complex64 A·B, {side}³", partial(torch.mm, a, b)
        if side == 4096:
            yield f"complex64 Aᴴ·B, {side}³", partial(torch.mm, a.mH, b)
    for side, vectors in ((2048, 2048), (8192, 256), (8192, 8192)):
        factor, b = torch.linalg.cholesky(definite(side)), normal(side, vectors)
        yield f"solve_triangular, {side}×{vectors}", partial(torch.linalg.solve_triangular, factor, b, upper=False)
    for side in (4096, 8192, 16384):
        yield f"cholesky, {side}", partial(torch.linalg.cholesky, definite(side))
        yield f"cholesky, {side}, upper", partial(torch.linalg.cholesky, definite(side), upper=True)
        yield f"lu_factor, {side}", partial(torch.linalg.lu_factor, normal(side, side))
    yield "inv, 8192", partial(torch.linalg.inv, normal(8192, 8192))


def milliseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def timings() -> dict[str, float]:
    torch.manual_seed(0)
    return {name: milliseconds(call) for name, call in calls()}


if __name__ == "__main__":
    if sys.argv[1:] == ["--json"]:
        print(json.dumps(timings()))
    else:
        command = [sys.executable, "-m", "ridgepoint", "exec", "--", sys.executable, __file__, "--json"]
        ours = json.loads(subprocess.check_output(command))
        print(f"{'':32}{'plain ms':>10}{'exec ms':>10}{'gain':>8}")
        for name, plain in timings().items():
            print(f"{name:32}{plain:10.2f}{ours[name]:10.2f}{plain / ours[name]:7.2f}×")
