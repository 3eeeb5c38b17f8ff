// For a wide operand whose stored rows run along K, at any alignment. Here it is called A, and the thin one B. A warp
// reads its rows of A straight into registers, with its lanes along K, and the block shares a chunk of B, which it
// fetches a turn ahead.
#pragma once

#include "async_copy.cuh"
#include "lane_sums.cuh"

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

// One thread's part in copying the chunks of B. Adjacent threads read adjacent floats, whichever way B's rows run.
template <class S>
struct ChunkCopy {
  static constexpr int LINES_AT_ONCE = S::THREADS / S::TN;
  int k, column;
  const float* from;

  __device__ ChunkCopy(const Factor& b, unsigned product, int64_t first_k)
      : k(pinned(b.along_k ? threadIdx.x % LINES_AT_ONCE : threadIdx.x / S::TN)),
        column(pinned(b.along_k ? threadIdx.x / LINES_AT_ONCE : threadIdx.x % S::TN)),
        from(b.at(product, column, first_k + k)) {}

  __device__ void next(float (&to)[S::BK][S::B_LINE], const Factor& b, int depth) {
    if (column >= int(b.side)) return;
#pragma unroll
    for (int line = 0; line < S::BK; line += LINES_AT_ONCE, from = opaque(from + LINES_AT_ONCE * b.k_step)) {
      async_copy::copy<1>(async_copy::shared_address(&to[k + line][column]), from, line < depth - k);
    }
  }
};

template <class S>
__global__ void __launch_bounds__(S::THREADS, S::BLOCKS_PER_SM)
    narrow(const SgemmArgs args, const Thin problem, const Slices slices) {
  __shared__ __align__(16) float b_chunks[2][S::BK][S::B_LINE];
  dependent::allow();

  const int lane = threadIdx.x % 32 / S::ROW_LANES, set = threadIdx.x / 32 * S::ROW_LANES + threadIdx.x % S::ROW_LANES;
  const auto [product, row] = problem.place<S::BM>(set * S::TM);
  const int64_t lda = problem.wide.side_step;
  const int rows = min(problem.wide.side - row, int64_t(S::TM));
  const float* a_rows = problem.wide.at(product, row, slices.begin() + lane);
  ChunkCopy<S> b_copy(problem.thin, product, slices.begin());

  float sums[S::TM * S::TN] = {};
  const auto depth_from = [&](int64_t k) { return int(min(slices.end(args) - k, int64_t(S::BK))); };
  b_copy.next(b_chunks[0], problem.thin, depth_from(slices.begin()));
  int turn = 0;
  for (int64_t k = slices.begin(), end = slices.end(args); k < end; k += S::BK, a_rows += S::BK, turn ^= 1) {
    const int depth = depth_from(k);
    // Not __ldg: the compiler would sink those loads below the barrier, and wait for memory twice.
    float a[S::TM][S::TK];
    const float* from = a_rows;
#pragma unroll
    for (int i = 0; i < S::TM; ++i, from = opaque(from + lda)) {
      const int own_depth = i < rows ? depth - lane : 0;
#pragma unroll
      for (int step = 0; step < S::TK; ++step) {
        a[i][step] = S::K_LANES * step < own_depth ? __ldca(from + S::K_LANES * step) : 0.0f;
      }
    }
    async_copy::wait_all();
    __syncthreads();
    if (k + S::BK < end) b_copy.next(b_chunks[turn ^ 1], problem.thin, depth_from(k + S::BK));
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
  store_lane_sums<S::TN, S::ROW_LANES>(sums, args, problem, slices, problem.place<S::BM>(set * S::TM));
}

template <class S>
SgemmStatus run_narrow(const SgemmArgs& args, const Thin& problem, SgemmPlan& plan, const Card& card) {
  const int64_t blocks = problem.blocks<S::BM>(args);
  const Slices slices(args.k, card.sms * S::BLOCKS_PER_SM / blocks, S::BK);
  plan.name_path("narrow, %dx%d, K in %d", S::BM, S::TN, slices.count);
  return launch_thin(narrow<S>, blocks, S::THREADS, 0, args, problem, slices, plan, card);
}

}  // namespace
