// k3c: k3 coarsened. A thread owns four outputs, 32 columns apart, so one tile of A serves four tiles of B.
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 128, BK = 32, TN = 4;
constexpr int LANES = BN / TN;
static_assert(BM == BK && LANES == BK, "each thread loads one element of A's tile and TN of B's");

__global__ void __launch_bounds__(BM * LANES) coarsened(const SgemmArgs args) {
  __shared__ float a_tile[BM][BK], b_tile[BK][BN];
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int x = threadIdx.x, y = threadIdx.y;

  float sums[TN] = {};
  for (int64_t k0 = 0; k0 < args.k; k0 += BK) {
    a_tile[y][x] = a_or_zero(args, tile.row + y, k0 + x);
#pragma unroll
    for (int j = 0; j < TN; ++j) b_tile[y][x + j * LANES] = b_or_zero(args, k0 + y, tile.col + x + j * LANES);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
#pragma unroll
      for (int j = 0; j < TN; ++j) sums[j] += a_tile[y][k] * b_tile[k][x + j * LANES];
    }
    __syncthreads();
  }
#pragma unroll
  for (int j = 0; j < TN; ++j) store_if_inside(args, tile.row + y, tile.col + x + j * LANES, sums[j]);
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = (1.0f + TN) / TN;
  if (args.plan_only) return SgemmStatus::ok;
  coarsened<<<tile_count<BM, BN>(args), dim3(LANES, BM), 0, args.stream>>>(args);
  return plan.launched();
}
