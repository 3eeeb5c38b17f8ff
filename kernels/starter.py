"""Row-major FP32 C = alpha·A·B + beta·C in Triton, to start from. ridgepoint calls `sgemm` on the current stream."""

import torch
import triton
import triton.language as tl

BM, BN, BK = 64, 64, 32
# "tf32" uses the tensor cores, and needs `accuracy: tf32` in the config.
PRECISION = tl.constexpr("ieee")


@triton.jit(do_not_specialize=["m", "n", "k", "lda", "ldb", "ldc"])
def tile(a, b, c, m, n, k, lda, ldb, ldc, alpha, beta, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    block, across = tl.program_id(0).to(tl.int64), tl.cdiv(n, BN)
    rows = (block // across * BM + tl.arange(0, BM))[:, None]
    cols = (block % across * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = (start + tl.arange(0, BK)).to(tl.int64)
        left = tl.load(a + rows * lda + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        right = tl.load(b + depth[:, None] * ldb + cols, (depth[:, None] < k) & (cols < n), 0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    inside = (rows < m) & (cols < n)
    old = tl.load(c + rows * ldc + cols, inside & (beta != 0), 0.0)  # C holds garbage when beta is 0
    tl.store(c + rows * ldc + cols, alpha * total + beta * old, inside)


def sgemm(a, b, c, alpha: float, beta: float) -> None:
    # Without its config entry, `ridgepoint bench` passes CuPy arrays. These views copy nothing.
    a, b, c = (torch.as_tensor(matrix, device="cuda") for matrix in (a, b, c))
    (m, k), n = a.shape, b.shape[1]
    grid = (triton.cdiv(m, BM) * triton.cdiv(n, BN),)
    tile[grid](a, b, c, m, n, k, a.stride(0), b.stride(0), c.stride(0), alpha, beta, BM, BN, BK)
