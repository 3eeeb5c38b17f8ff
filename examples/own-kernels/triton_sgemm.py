"""A Triton kernel, in TF32. ridgepoint calls `sgemm` with torch tensors, on torch's current stream."""

import torch
import triton
import triton.language as tl

BM, BN, BK = 128, 128, 32


@triton.jit(do_not_specialize=["m", "n", "k", "lda", "ldb", "ldc"])
def tile(a, b, c, m, n, k, lda, ldb, ldc, alpha, beta, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    cols = (tl.program_id(1) * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + rows * lda + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        right = tl.load(b + depth[:, None] * ldb + cols, (depth[:, None] < k) & (cols < n), 0.0)
        total = tl.dot(left, right, total, input_precision="tf32")
    inside = (rows < m) & (cols < n)
    old = tl.load(c + rows * ldc + cols, inside & (beta != 0), 0.0)
    tl.store(c + rows * ldc + cols, alpha * total + beta * old, inside)


def sgemm(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, alpha: float, beta: float) -> None:
    (m, k), n = a.shape, b.shape[1]
    grid = (triton.cdiv(m, BM), triton.cdiv(n, BN))
    tile[grid](a, b, c, m, n, k, a.stride(0), b.stride(0), c.stride(0), alpha, beta, BM, BN, BK, num_warps=8)
