// k2: k1 with threadIdx.x along the columns. A warp now shares one element of A and reads 128 adjacent bytes of B.
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 32;

__global__ void __launch_bounds__(BM * BN) coalesced(const SgemmArgs args) {
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int64_t row = tile.row + threadIdx.y, col = tile.col + threadIdx.x;
  if (row >= args.m || col >= args.n) return;

  float sum = 0.0f;
  for (int64_t k = 0; k < args.k; ++k) sum += args.a[row * args.lda + k] * args.b[k * args.ldb + col];
  store_scaled(&args.c[row * args.ldc + col], sum, args.alpha, args.beta);
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = 2.0f;
  if (args.plan_only) return SgemmStatus::ok;
  coalesced<<<tile_count<BM, BN>(args), dim3(BN, BM), 0, args.stream>>>(args);
  return plan.launched();
}
