"""cuBLAS at 4096³, timed by ridgepoint and by triton.testing.do_bench in turn. Needs a GPU, torch and Triton."""

import statistics

import torch
from triton.testing import do_bench

import ridgepoint
from ridgepoint.measure.quick import bench

SIZE = 4096

a, b, c = (torch.rand(SIZE, SIZE, device="cuda") * 2 - 1 for _ in range(3))
pairs = [
    (
        bench("k0", SIZE, SIZE, SIZE)["ms"],
        do_bench(lambda: ridgepoint.sgemm(a, b, c, kernel="k0"), return_mode="median"),
    )
    for _ in range(2)
]
ours, theirs = map(statistics.median, zip(*pairs, strict=True))
print(f"{torch.cuda.get_device_name()}: ridgepoint {ours:.4f} ms, do_bench {theirs:.4f} ms, {ours / theirs - 1:+.2%}")
