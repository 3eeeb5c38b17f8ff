// k5: a thread keeps an 8×4 tile of outputs in registers and adds an outer product to it: 12 operands for 32 FMAs.
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 128, BK = 32, TM = 8, TN = 4;
constexpr int LANES = BN / TN, WARPS = BM / TM;
static_assert(BM == BK && LANES == BK, "each thread loads TM elements of A's tile and TM×TN of B's");

__global__ void __launch_bounds__(LANES * WARPS, 3) register_tile(const SgemmArgs args) {
  __shared__ float a_tile[BM][BK], b_tile[BK][BN];
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int x = threadIdx.x, y = threadIdx.y * TM;

  float sums[TM][TN] = {};
  for (int64_t k0 = 0; k0 < args.k; k0 += BK) {
#pragma unroll
    for (int i = 0; i < TM; ++i) {
      a_tile[y + i][x] = a_or_zero(args, tile.row + y + i, k0 + x);
#pragma unroll
      for (int j = 0; j < TN; ++j) b_tile[y + i][x + j * LANES] = b_or_zero(args, k0 + y + i, tile.col + x + j * LANES);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
#pragma unroll
      for (int i = 0; i < TM; ++i) {
#pragma unroll
        for (int j = 0; j < TN; ++j) sums[i][j] += a_tile[y + i][k] * b_tile[k][x + j * LANES];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; ++j) store_if_inside(args, tile.row + y + i, tile.col + x + j * LANES, sums[i][j]);
  }
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = float{TM + TN} / (TM * TN);
  if (args.plan_only) return SgemmStatus::ok;
  register_tile<<<tile_count<BM, BN>(args), dim3(LANES, WARPS), 0, args.stream>>>(args);
  return plan.launched();
}
