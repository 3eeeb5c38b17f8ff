// Row-major FP32 C = alpha·A·B + beta·C, to start from. sgemm.cuh describes `args` and `plan`.
#include "sgemm.cuh"

// Macros, so that a `sweep` in the config can set them.
#ifndef BM
#define BM 64  // rows of C in a block
#endif
#ifndef BK
#define BK 16  // the depth of a shared-memory tile
#endif
#ifndef TM
#define TM 4  // rows of C in a thread
#endif

constexpr int BN = 64, TN = 4;
constexpr int LANES = BN / TN, THREADS = BM / TM * LANES;
static_assert(BM % TM == 0, "threads must cover the tile's rows");

__global__ void sgemm(const SgemmArgs args) {
  __shared__ float a_tile[BM][BK], b_tile[BK][BN];
  const int64_t tiles_across = ceil_div(args.n, BN);
  const int64_t row0 = blockIdx.x / tiles_across * BM, col0 = blockIdx.x % tiles_across * BN;
  const int x = threadIdx.x % LANES * TN, y = threadIdx.x / LANES * TM;

  float sums[TM][TN] = {};
  for (int64_t k0 = 0; k0 < args.k; k0 += BK) {
    for (int i = threadIdx.x; i < BM * BK; i += THREADS) {
      const int64_t row = row0 + i / BK, k = k0 + i % BK;
      a_tile[i / BK][i % BK] = row < args.m && k < args.k ? args.a[row * args.lda + k] : 0.0f;
    }
    for (int i = threadIdx.x; i < BK * BN; i += THREADS) {
      const int64_t k = k0 + i / BN, col = col0 + i % BN;
      b_tile[i / BN][i % BN] = k < args.k && col < args.n ? args.b[k * args.ldb + col] : 0.0f;
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      for (int i = 0; i < TM; ++i) {
        for (int j = 0; j < TN; ++j) sums[i][j] += a_tile[y + i][k] * b_tile[k][x + j];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
    for (int j = 0; j < TN; ++j) {
      const int64_t row = row0 + y + i, col = col0 + x + j;
      if (row < args.m && col < args.n) store_scaled(&args.c[row * args.ldc + col], sums[i][j], args.alpha, args.beta);
    }
  }
}

// First say what the kernel needs, or `return plan.decline("why")`. Launch only when plan_only is false.
SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = float{TM + TN} / (TM * TN);
  if (args.plan_only) return SgemmStatus::ok;
  sgemm<<<ceil_div(args.m, BM) * ceil_div(args.n, BN), THREADS, 0, args.stream>>>(args);
  return plan.launched();
}
