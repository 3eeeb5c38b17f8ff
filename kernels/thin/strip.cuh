// The geometry of stream.cuh's kernel, and what a warp does with one batch of rows of B.
#pragma once

#include <algorithm>

#include "opaque.cuh"
#include "sgemm.cuh"

namespace {

// A block owns a strip of BN columns, and its warps take turns at batches of BK rows of B. LANES lanes span the strip
// with TN columns each, so a warp holds 32 / LANES groups of lanes, each with TK of the batch's rows. TM is at least M.
template <int TM_, int TK_, bool ALIGNED_, int WARPS_PER_SM_>
struct Strip {
  static constexpr int TM = TM_, TN = 4, TK = TK_, WARPS_PER_SM = WARPS_PER_SM_;
  static constexpr bool ALIGNED = ALIGNED_;
  // An unaligned strip shares a sector with each neighbour, and wastes less on that if it is wider.
  static constexpr int LANES = ALIGNED ? 8 : 16;
  static constexpr int BN = TN * LANES, BK = TK * 32 / LANES;
  static constexpr int A_LOADS = ceil_div(TM * BK, 32), A_ROWS_AT_ONCE = 32 / BK;
  static constexpr int WARP_FLOATS = std::max(32 * A_LOADS, TM* BN);  // shared: a piece of A, and at last the sums
  static constexpr float LOADS_PER_FMA = float(TM + TN) / (TM * TN);
  static_assert(32 % BK == 0 && TK % 4 == 0);

  // Aligned rows are read 16 bytes a lane. Others are read a float at a time, which coalesces if lanes are adjacent.
  __device__ static int column(int j) {
    const int lane = threadIdx.x % LANES;
    return ALIGNED ? TN * lane + j : lane + LANES * j;
  }

  // The lane's first element in the batch's TM × BK piece of A, and its first row of B.
  __device__ static int a_row() { return threadIdx.x % 32 / BK; }
  __device__ static int a_k() { return threadIdx.x % BK; }
  __device__ static int b_k() { return threadIdx.x % 32 / LANES * TK; }
};

// A lane's share of a batch. With EDGE only `depth` rows of B exist, and `columns` columns from the lane's first on;
// the rest count as zero.
template <class S, bool EDGE>
struct Batch {
  float a[S::A_LOADS], b[S::TK][S::TN];

  __device__ void load_a(const float* from, int64_t lda, int rows, int depth) {
#pragma unroll
    for (int i = 0; i < S::A_LOADS; ++i, from = opaque(from + S::A_ROWS_AT_ONCE * lda)) {
      a[i] = i * S::A_ROWS_AT_ONCE < rows && (!EDGE || S::a_k() < depth) ? __ldg(from) : 0.0f;
    }
  }

  __device__ void load_b(const float* from, int64_t ldb, int columns, int depth) {
#pragma unroll
    for (int k = 0; k < S::TK; ++k, from = opaque(from + ldb)) {
      const int present = !EDGE ? S::BN : S::b_k() + k < depth ? columns : 0;
      if constexpr (S::ALIGNED) {
        const float4 run = present > 0 ? __ldg(reinterpret_cast<const float4*>(from)) : float4{};
        b[k][0] = run.x, b[k][1] = run.y, b[k][2] = run.z, b[k][3] = run.w;
      } else {
#pragma unroll
        for (int j = 0; j < S::TN; ++j) b[k][j] = S::LANES * j < present ? __ldg(from + S::LANES * j) : 0.0f;
      }
    }
  }

  // The lanes pool their shares of A in the warp's own shared memory, which broadcasts them.
  __device__ void multiply_into(float (&sums)[S::TM][S::TN], float* a_piece) const {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < S::A_LOADS; ++i) a_piece[32 * i + threadIdx.x % 32] = a[i];
    __syncwarp();
#pragma unroll
    for (int first = 0; first < S::TK; first += 4) {
#pragma unroll
      for (int i = 0; i < S::TM; ++i) {
        const float4 run = *reinterpret_cast<const float4*>(a_piece + i * S::BK + S::b_k() + first);
        const float row[] = {run.x, run.y, run.z, run.w};
#pragma unroll
        for (int k = 0; k < 4; ++k) {
#pragma unroll
          for (int j = 0; j < S::TN; ++j) sums[i][j] = fmaf(row[k], b[first + k][j], sums[i][j]);
        }
      }
    }
  }
};

}  // namespace
