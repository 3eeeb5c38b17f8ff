// For a wide operand whose stored rows run across K. Here it is called B, and the thin one A. Each warp streams its own
// rows of B straight into registers, and meets no other until the end. Strips are narrow, so that they fill the GPU
// without a second kernel.
#pragma once

#include "problem.cuh"
#include "strip.cuh"

namespace {

// One warp's batches, which start at row `k` of B and lie `turn` rows apart.
template <class S>
__device__ inline void accumulate_strip(float (&sums)[S::TM][S::TN], const Thin& problem, int64_t k, int64_t end,
                                        uint32_t turn, float* a_piece) {
  const auto [product, strip] = problem.place<S::BN>();
  const Factor &thin = problem.thin, &wide = problem.wide;
  const float* a = thin.at(product, S::a_row(), k + S::a_k());
  const float* b = wide.at(product, 0, k + S::b_k()) + strip + S::column(0);
  const int rows = int(thin.side) - S::a_row(), columns = min(wide.side - strip - S::column(0), int64_t(S::BN));
  int left = end - k;

  const auto take = [&](auto batch) {
    const int depth = min(left, S::BK);
    batch.load_a(a, thin.side_step, rows, depth);
    batch.load_b(b, wide.k_step, columns, depth);
    batch.multiply_into(sums, a_piece);
    const uint32_t step = opaque(turn);  // its products with the strides would spill if they left the loop
    a += step * thin.k_step, b += step * wide.k_step, left -= step;
  };
  if (strip + S::BN <= wide.side) {
#pragma unroll 1
    while (left >= S::BK) take(Batch<S, false>{});
  }
#pragma unroll 1
  while (left > 0) take(Batch<S, true>{});
}

template <class S>
__global__ void __launch_bounds__(32 * S::WARPS_PER_SM, 1)
    stream(const SgemmArgs args, const Thin problem, const Slices slices) {
  extern __shared__ __align__(128) float shared[];
  dependent::allow();

  const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
  float* const own = shared + warp * S::WARP_FLOATS;
  float sums[S::TM][S::TN] = {};
  accumulate_strip<S>(sums, problem, slices.begin() + warp * S::BK, slices.end(args), warps * S::BK, own);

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
  const auto [product, strip] = problem.place<S::BN>();
#pragma unroll 1
  for (int output = threadIdx.x; output < int(problem.thin.side) * S::BN; output += blockDim.x) {
    float sum = 0.0f;
#pragma unroll 4
    for (int from = 0; from < warps; ++from) sum += shared[from * S::WARP_FLOATS + output];
    problem.store(args, slices, product, output / S::BN, strip + output % S::BN, sum);
  }
}

template <class S>
SgemmStatus run_stream(const SgemmArgs& args, const Thin& problem, SgemmPlan& plan, const Card& card) {
  // Blocks are sized so that all are resident at once. K is split only if the strips are too few to share out evenly.
  constexpr int MIN_WARPS = 4, MAX_WARPS = S::WARPS_PER_SM / 2, SLICED_BLOCKS_PER_SM = 4;
  const int64_t strips = problem.blocks<S::BN>(args);
  const int64_t wanted_slices = strips > 1.5 * card.sms ? 1 : SLICED_BLOCKS_PER_SM * card.sms / strips;
  const Slices slices = short_slices(args, wanted_slices, MIN_WARPS * S::BK);
  const int blocks_per_sm = ceil_div(strips * slices.count, card.sms);
  const int warps = std::clamp(S::WARPS_PER_SM / blocks_per_sm, MIN_WARPS, MAX_WARPS);

  plan.loads_per_fma = S::LOADS_PER_FMA;
  plan.name_path("%dx%d strips of %d warps, K in %d", S::TM, S::BN, warps, slices.count);
  const size_t shared_bytes = sizeof(float) * warps * S::WARP_FLOATS;
  return launch_thin(stream<S>, strips, 32 * warps, shared_bytes, args, problem, slices, plan, card);
}

}  // namespace
