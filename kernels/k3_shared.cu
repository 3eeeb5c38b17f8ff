// k3: a block stages 32×32 tiles of A and B in shared memory, so each global element is read once a block.
// Every FMA still takes two operands from shared memory, which becomes the limit.
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 32, BK = 32;
static_assert(BM == BK && BN == BK, "each thread loads one element of each tile");

__global__ void __launch_bounds__(BM * BN) shared_tiles(const SgemmArgs args) {
  __shared__ float a_tile[BM][BK], b_tile[BK][BN];
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int x = threadIdx.x, y = threadIdx.y;

  float sum = 0.0f;
  for (int64_t k0 = 0; k0 < args.k; k0 += BK) {
    a_tile[y][x] = a_or_zero(args, tile.row + y, k0 + x);
    b_tile[y][x] = b_or_zero(args, k0 + y, tile.col + x);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  store_if_inside(args, tile.row + y, tile.col + x, sum);
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = 2.0f;
  if (args.plan_only) return SgemmStatus::ok;
  shared_tiles<<<tile_count<BM, BN>(args), dim3(BN, BM), 0, args.stream>>>(args);
  return plan.launched();
}
