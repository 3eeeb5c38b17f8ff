// k4: a thread keeps a column of 8 outputs in registers. One element of B serves 8 FMAs, and the 8 of A are
// broadcasts, the same for the whole warp.
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 32, BK = 32, TM = 8;
constexpr int WARPS = BM / TM;
static_assert(BM == BK && BN == BK, "each thread loads TM elements of each tile");

__global__ void __launch_bounds__(BN * WARPS, 4) register_column(const SgemmArgs args) {
  __shared__ float a_tile[BM][BK], b_tile[BK][BN];
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int x = threadIdx.x, y = threadIdx.y * TM;

  float sums[TM] = {};
  for (int64_t k0 = 0; k0 < args.k; k0 += BK) {
#pragma unroll
    for (int i = 0; i < TM; ++i) {
      a_tile[y + i][x] = a_or_zero(args, tile.row + y + i, k0 + x);
      b_tile[y + i][x] = b_or_zero(args, k0 + y + i, tile.col + x);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      const float b = b_tile[k][x];
#pragma unroll
      for (int i = 0; i < TM; ++i) sums[i] += a_tile[y + i][k] * b;
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) store_if_inside(args, tile.row + y + i, tile.col + x, sums[i]);
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = (TM + 1.0f) / TM;
  if (args.plan_only) return SgemmStatus::ok;
  register_column<<<tile_count<BM, BN>(args), dim3(BN, WARPS), 0, args.stream>>>(args);
  return plan.launched();
}
