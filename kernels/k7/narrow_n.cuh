// For a handful of columns, where reading A is the whole cost. A warp reads its rows of A straight into registers,
// with its lanes along K, and the block shares a chunk of B. The lanes' sums are added at the end.
#pragma once

#include "async_copy.cuh"
#include "split_k.cuh"

namespace {

// TN is at least N. A warp is ROW_LANES sets of TM rows × K_LANES along K. More sets share each load of B, at the price
// of shorter runs of A.
template <int TN_, int ROW_LANES_, int THREADS_, int BLOCKS_PER_SM_>
struct Narrow {
  static constexpr int TM = 4, TN = TN_, THREADS = THREADS_, BLOCKS_PER_SM = BLOCKS_PER_SM_;
  static constexpr int ROW_LANES = ROW_LANES_, K_LANES = 32 / ROW_LANES;
  static constexpr int TK = 8, BM = TM * THREADS / K_LANES, BK = TK * K_LANES;
  static constexpr int B_LINE = TN % 8 == 0 ? TN + 4 : TN;  // an odd number of vectors, so lanes share no bank
  static_assert(TN % 4 == 0 && THREADS % TN == 0);
};

// Adds each of COUNT values over the lanes that are multiples of NEAREST apart. At every step a lane hands half of what
// it holds to its partner, so the totals end up dealt out over those lanes in order, at the front of `values`.
template <int COUNT, int NEAREST, int DISTANCE = 16>
__device__ inline void add_across_lanes(float* values) {
  if constexpr (COUNT == 1) {
    values[0] += __shfl_xor_sync(~0u, values[0], DISTANCE);
  } else {
    const bool upper = threadIdx.x & DISTANCE;
#pragma unroll
    for (int i = 0; i < COUNT / 2; ++i) {
      const float low = values[i], high = values[i + COUNT / 2];
      values[i] = (upper ? high : low) + __shfl_xor_sync(~0u, upper ? low : high, DISTANCE);
    }
  }
  if constexpr (DISTANCE > NEAREST) add_across_lanes<ceil_div(COUNT, 2), NEAREST, DISTANCE / 2>(values);
}

template <class S>
__device__ inline void copy_b_chunk(float (&to)[S::BK][S::B_LINE], const SgemmArgs& args, int64_t first_k, int depth) {
  constexpr int LINES_AT_ONCE = S::THREADS / S::TN;
  const int k = threadIdx.x / S::TN, column = threadIdx.x % S::TN;
  if (column >= args.n) return;
  const float* from = args.b + (first_k + k) * args.ldb + column;
#pragma unroll 4
  for (int line = k; line < k + S::BK; line += LINES_AT_ONCE, from += LINES_AT_ONCE * args.ldb) {
    async_copy::copy<1>(async_copy::shared_address(&to[line][column]), from, line < depth);
  }
}

template <class S>
__global__ void __launch_bounds__(S::THREADS, S::BLOCKS_PER_SM) narrow_n(const SgemmArgs args, const Slices slices) {
  __shared__ __align__(16) float b_chunks[2][S::BK][S::B_LINE];
  dependent::allow();

  const int lane = threadIdx.x % 32 / S::ROW_LANES, set = threadIdx.x / 32 * S::ROW_LANES + threadIdx.x % S::ROW_LANES;
  const int64_t row = int64_t(blockIdx.x) * S::BM + set * S::TM;
  const int rows = min(args.m - row, int64_t(S::TM));
  const float* a_rows = args.a + row * args.lda + slices.begin() + lane;

  float sums[S::TM * S::TN] = {};
  int turn = 0;
  for (int64_t k = slices.begin(), end = slices.end(args); k < end; k += S::BK, a_rows += S::BK, turn ^= 1) {
    const int depth = min(end - k, int64_t(S::BK));
    // Not __ldg: the compiler would sink those loads below the barrier, and wait for memory twice.
    float a[S::TM][S::TK];
#pragma unroll
    for (int i = 0; i < S::TM; ++i) {
      const int own_depth = i < rows ? depth - lane : 0;
#pragma unroll
      for (int step = 0; step < S::TK; ++step) {
        a[i][step] = S::K_LANES * step < own_depth ? __ldca(a_rows + i * args.lda + S::K_LANES * step) : 0.0f;
      }
    }
    copy_b_chunk<S>(b_chunks[turn], args, k, depth);
    async_copy::wait_all();
    __syncthreads();
#pragma unroll
    for (int step = 0; step < S::TK; ++step) {
#pragma unroll
      for (int first = 0; first < S::TN; first += 4) {
        const float4 run = *reinterpret_cast<const float4*>(&b_chunks[turn][S::K_LANES * step + lane][first]);
        const float b[] = {run.x, run.y, run.z, run.w};
#pragma unroll
        for (int i = 0; i < S::TM; ++i) {
#pragma unroll
          for (int j = 0; j < 4; ++j) sums[i * S::TN + first + j] += a[i][step] * b[j];
        }
      }
    }
  }

  constexpr int COUNT = S::TM * S::TN;
  add_across_lanes<COUNT, S::ROW_LANES>(sums);
  if (lane * COUNT % S::K_LANES != 0) return;  // with fewer totals than lanes, neighbours hold the same one
#pragma unroll
  for (int i = 0; i < ceil_div(COUNT, S::K_LANES); ++i) {
    const int output = lane * COUNT / S::K_LANES + i;
    slices.store(args, row + output / S::TN, output % S::TN, sums[i]);
  }
}

template <class S>
SgemmStatus run_narrow_n(const SgemmArgs& args, SgemmPlan& plan, const Card& card) {
  const Slices slices(args.k, card.sms * S::BLOCKS_PER_SM / ceil_div(args.m, S::BM), S::BK);
  plan.name_path("narrow N, %dx%d, K in %d", S::BM, S::TN, slices.count);
  plan.workspace_bytes = slices.workspace_bytes(args);
  if (args.plan_only) return SgemmStatus::ok;

  narrow_n<S><<<dim3(ceil_div(args.m, S::BM), slices.count), S::THREADS, 0, args.stream>>>(args, slices);
  join_slices(args, card, slices);
  return plan.launched();
}

}  // namespace
