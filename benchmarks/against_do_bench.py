"""Kernels at 4096³, timed by ridgepoint and by triton.testing.do_bench's tight loop. Needs a GPU, torch and Triton."""

import functools

import ridgepoint
from ridgepoint.measure.quick import bench

SIZE = 4096


def main() -> None:
    ours = {kernel: bench(kernel, SIZE, SIZE, SIZE)["ms"] for kernel in ("k0", "k7", "auto")}

    # Only now, since each of ridgepoint's workers imports this file.
    import torch
    from triton.testing import do_bench

    print(torch.cuda.get_device_name())
    a, b, c = (torch.rand(SIZE, SIZE, device="cuda") * 2 - 1 for _ in range(3))
    for kernel, ms in ours.items():
        theirs = do_bench(functools.partial(ridgepoint.sgemm, a, b, c, kernel=kernel), return_mode="median")
        print(f"{kernel:5} ridgepoint {ms:.4f} ms, do_bench {theirs:.4f} ms, {ms / theirs - 1:+.2%}")


if __name__ == "__main__":
    main()
