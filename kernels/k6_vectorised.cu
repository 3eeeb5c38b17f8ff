// k6: k5 with 128-bit accesses. A thread's four columns are adjacent, and A's tile is stored transposed, so that its
// eight rows are adjacent too: three shared loads feed 32 FMAs.
#include "card.cuh"
#include "tile_grid.cuh"

constexpr int BM = 32, BN = 128, BK = 32, TM = 8, TN = 4;
constexpr int LANES = BN / TN, WARPS = BM / TM;
static_assert(TN == 4 && TM == 8 && BM == BK && LANES == 32, "the loads below are laid out for these sizes");

__device__ float4 four_or_zero(const float* from, bool inside) {
  return inside ? *reinterpret_cast<const float4*>(from) : float4{};
}

__device__ void store_four(const SgemmArgs& args, float* to, const float (&sums)[TN]) {
  const float4 old = four_or_zero(to, args.beta != 0.0f);
  *reinterpret_cast<float4*>(to) = {args.alpha * sums[0] + args.beta * old.x, args.alpha * sums[1] + args.beta * old.y,
                                    args.alpha * sums[2] + args.beta * old.z, args.alpha * sums[3] + args.beta * old.w};
}

// Left to itself, ptxas fits seven blocks on a Hopper SM. At 2048³ that leaves a thin last wave, whose placement moves
// the time by 9% from one launch to the next.
__global__ void __launch_bounds__(LANES * WARPS, 4) vectorised(const SgemmArgs args) {
  // The padding puts the two halves of a sector on different banks when they are stored transposed.
  __shared__ __align__(16) float a_tile[BK][BM + 4];
  __shared__ float4 b_tile[BK][LANES];
  const TileOrigin tile = tile_origin<BM, BN>(args);
  const int x = threadIdx.x, y = threadIdx.y * TM;
  const int64_t col = tile.col + x * TN;

  float sums[TM][TN] = {};
  for (int64_t k0 = 0; k0 < args.k; k0 += BK) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int i = half * BM / 2 + x / 2, k = y + x % 2 * 4;
      const float4 a =
          four_or_zero(&args.a[(tile.row + i) * args.lda + k0 + k], tile.row + i < args.m && k0 + k < args.k);
      a_tile[k][i] = a.x, a_tile[k + 1][i] = a.y, a_tile[k + 2][i] = a.z, a_tile[k + 3][i] = a.w;
    }
#pragma unroll
    for (int i = 0; i < TM; ++i) {
      const int k = y + i;
      b_tile[k][x] = four_or_zero(&args.b[(k0 + k) * args.ldb + col], k0 + k < args.k && col < args.n);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      const float4* a_column = reinterpret_cast<const float4*>(&a_tile[k][y]);
      const float4 upper = a_column[0], lower = a_column[1], b_row = b_tile[k][x];
      const float a[TM] = {upper.x, upper.y, upper.z, upper.w, lower.x, lower.y, lower.z, lower.w};
      const float b[TN] = {b_row.x, b_row.y, b_row.z, b_row.w};
#pragma unroll
      for (int i = 0; i < TM; ++i) {
#pragma unroll
        for (int j = 0; j < TN; ++j) sums[i][j] += a[i] * b[j];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
    const int64_t row = tile.row + y + i;
    if (row < args.m && col < args.n) store_four(args, &args.c[row * args.ldc + col], sums[i]);
  }
}

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = float{TM + TN} / (TM * TN);
  if (args.n % 4 || args.k % 4) return plan.decline("float4 accesses need N and K divisible by 4");
  if (!rows_are_aligned(args.a, args.k, args.lda) || !rows_are_aligned(args.b, args.n, args.ldb) ||
      !rows_are_aligned(args.c, args.n, args.ldc)) {
    return plan.decline("float4 accesses need rows that start on 16-byte boundaries");
  }
  if (args.plan_only) return SgemmStatus::ok;
  vectorised<<<tile_count<BM, BN>(args), dim3(LANES, WARPS), 0, args.stream>>>(args);
  return plan.launched();
}
