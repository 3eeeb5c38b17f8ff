// The tiles that k9 is built for, and how a tile is shared out among threads.
#pragma once

#include "sgemm.cuh"

namespace k9 {

constexpr int BK = 64;    // a chunk of K: what the tensor cores sum before FP32 takes over
constexpr int STEPS = 4;  // instructions along a chunk
constexpr int WARP_COLUMNS = 16;
constexpr unsigned ALL_LANES = ~0u;

// The main loop: wgmma and TMA, for Hopper alone, or mma.sync and cp.async, for Ampere and later.
enum class Loop { sm90, sm80 };

// A block computes BM × BN outputs at a time, with a math warp for each 16 columns.
template <Loop LOOP_, int BM_, int BN_, int B_SLOTS_>
struct Tiling {
  static constexpr Loop LOOP = LOOP_;
  static constexpr int BM = BM_, BN = BN_;
  static constexpr int MATH_WARPS = BN / WARP_COLUMNS, MATH_THREADS = 32 * MATH_WARPS;
  // A slot of A holds PART rows, and so does a pass of the fallback.
  static constexpr int PARTS = ceil_div(BM, LOOP == Loop::sm90 ? 128 : 64), PART = BM / PARTS;
  static constexpr int B_SLOTS = B_SLOTS_;  // chunks of B in shared memory
  // Its sums leave so few registers that it computes again what other tiles keep.
  static constexpr bool CRAMPED = LOOP == Loop::sm80 && BM == 256;
  static_assert(PART % 32 == 0 && BM <= 256 && BN % 64 == 0);

  using PartSums = float[PART / 2];
  using Sums = PartSums[PARTS];
};

template <class... T>
struct TilingList {
  template <class Visit>
  static void for_each(Visit visit) {
    (visit(T{}), ...);
  }
};

using Tilings =
    TilingList<Tiling<Loop::sm90, 32, 128, 5>, Tiling<Loop::sm90, 32, 192, 3>, Tiling<Loop::sm90, 64, 128, 4>,
               Tiling<Loop::sm90, 128, 128, 3>, Tiling<Loop::sm90, 192, 128, 3>, Tiling<Loop::sm90, 256, 128, 2>,
               Tiling<Loop::sm80, 32, 128, 2>, Tiling<Loop::sm80, 128, 128, 1>, Tiling<Loop::sm80, 192, 128, 1>,
               Tiling<Loop::sm80, 256, 128, 1>>;

// threadIdx.x, read anew. Otherwise all that follows from it is lifted out of the loop over jobs, and spills.
__device__ inline unsigned thread_index() {
  unsigned index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  __builtin_assume(index < 1024);
  return index;
}

// A math thread's outputs. B's columns are the tensor cores' rows, so a thread holds two adjacent columns of a quarter
// of the tile's rows: sums[sum_index(r, c)] belongs to C[row(r)][column + c]. Each four sums are a square of 2×2.
struct Outputs {
  int top, column;

  __device__ int row(int r, unsigned lane = thread_index()) const { return top + r / 2 * 8 + lane % 4 * 2 + r % 2; }
  __device__ static int column_in_tile() { return thread_index() / 4 * 2; }
};

__device__ constexpr int sum_index(int r, int c) { return r / 2 * 4 + c * 2 + r % 2; }

}  // namespace k9
