// k1: one output a thread. threadIdx.x runs down the rows, so a warp reads 32 different rows of A at once and
// uses 4 bytes of each 32-byte sector: uncoalesced on purpose.
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 32;

__global__ void __launch_bounds__(BM * BN) naive(const SgemmArgs args) {
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int64_t row = tile.row + threadIdx.x, col = tile.col + threadIdx.y;
  if (row >= args.m || col >= args.n) return;

  float sum = 0.0f;
  for (int64_t k = 0; k < args.k; ++k) sum += args.a[row * args.lda + k] * args.b[k * args.ldb + col];
  store_scaled(&args.c[row * args.ldc + col], sum, args.alpha, args.beta);
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = 2.0f;
  if (args.plan_only) return SgemmStatus::ok;
  naive<<<tile_count<BM, BN>(args), dim3(BM, BN), 0, args.stream>>>(args);
  return plan.launched();
}
