// For a handful of rows of A, where reading B is the whole cost. Each warp streams its own rows of B straight into
// registers, and meets no other until the end. Strips are narrow, so that they fill the GPU without a second kernel.
#pragma once

#include "split_k.cuh"
#include "strip.cuh"

namespace {

// One warp's batches, which start at row `k` of B and lie `turn` rows apart.
template <class S>
__device__ inline void accumulate_strip(float (&sums)[S::TM][S::TN], const SgemmArgs& args, int64_t strip, int64_t k,
                                        int64_t end, int turn, float* a_piece) {
  const float* a = args.a + S::a_row() * args.lda + k + S::a_k();
  const float* b = args.b + (k + S::b_k()) * args.ldb + strip + S::column(0);
  const int rows = int(args.m) - S::a_row(), columns = min(args.n - strip - S::column(0), int64_t(S::BN));
  int64_t left = end - k;

  const auto take = [&](auto batch) {
    const int depth = min(left, int64_t(S::BK));
    batch.load_a(a, args.lda, rows, depth);
    batch.load_b(b, args.ldb, columns, depth);
    batch.multiply_into(sums, a_piece);
    a += turn, b += turn * args.ldb, left -= turn;
  };
  if (strip + S::BN <= args.n) {
#pragma unroll 1
    while (left >= S::BK) take(Batch<S, false>{});
  }
#pragma unroll 1
  while (left > 0) take(Batch<S, true>{});
}

template <class S>
__global__ void __launch_bounds__(32 * S::WARPS_PER_SM, 1) stream(const SgemmArgs args, const Slices slices) {
  extern __shared__ __align__(128) float shared[];
  dependent::allow();

  const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int64_t strip = int64_t(blockIdx.x) * S::BN;
  float* const own = shared + warp * S::WARP_FLOATS;
  float sums[S::TM][S::TN] = {};
  accumulate_strip<S>(sums, args, strip, slices.begin() + warp * S::BK, slices.end(args), warps * S::BK, own);

  // Adds the warp's groups by shuffles, and then the block's warps through shared memory.
  __syncwarp();
#pragma unroll
  for (int i = 0; i < S::TM; ++i) {
#pragma unroll
    for (int j = 0; j < S::TN; ++j) {
      float sum = sums[i][j];
#pragma unroll
      for (int distance = S::LANES; distance < 32; distance *= 2) sum += __shfl_xor_sync(~0u, sum, distance);
      if (threadIdx.x % 32 < S::LANES) own[i * S::BN + S::column(j)] = sum;
    }
  }
  __syncthreads();
#pragma unroll 1
  for (int output = threadIdx.x; output < int(args.m) * S::BN; output += blockDim.x) {
    float sum = 0.0f;
#pragma unroll 4
    for (int from = 0; from < warps; ++from) sum += shared[from * S::WARP_FLOATS + output];
    slices.store(args, output / S::BN, strip + output % S::BN, sum);
  }
}

template <class S>
SgemmStatus run_stream(const SgemmArgs& args, SgemmPlan& plan, const Card& card) {
  // Blocks are sized so that all are resident at once. K is split only if the strips are too few to share out evenly.
  constexpr int MIN_WARPS = 4, MAX_WARPS = S::WARPS_PER_SM / 2, SLICED_BLOCKS_PER_SM = 4;
  const int64_t strips = ceil_div(args.n, S::BN);
  const int64_t wanted_slices = strips > 1.5 * card.sms ? 1 : SLICED_BLOCKS_PER_SM * card.sms / strips;
  const Slices slices(args.k, wanted_slices, MIN_WARPS * S::BK);
  const int blocks_per_sm = ceil_div(strips * slices.count, card.sms);
  const int warps = std::clamp(S::WARPS_PER_SM / blocks_per_sm, MIN_WARPS, MAX_WARPS);

  plan.loads_per_fma = S::LOADS_PER_FMA;
  plan.name_path("%dx%d strips of %d warps, K in %d", S::TM, S::BN, warps, slices.count);
  plan.workspace_bytes = slices.workspace_bytes(args);
  if (args.plan_only) return SgemmStatus::ok;

  const size_t shared_bytes = sizeof(float) * warps * S::WARP_FLOATS;
  stream<S><<<dim3(strips, slices.count), 32 * warps, shared_bytes, args.stream>>>(args, slices);
  join_slices(args, card, slices);
  return plan.launched();
}

}  // namespace
