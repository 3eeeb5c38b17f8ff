// Copying part of A or B into shared memory, where each step of K has a line of LINE floats, whatever the layout.
// Rows past M and columns past N are not copied, since what stays in their place reaches only outputs that are never
// stored. Past K the lines are zero-filled, so that no stale Inf or NaN meets a real output.
#pragma once

#include "async_copy.cuh"
#include "opaque.cuh"

namespace {

// Which edges a copy tests for. Every test takes an issue slot from the FMAs.
enum class Edges { none, sides, all };

// One thread's share, from its first element on: `count` elements of a line exist, and `depth` lines.
struct Share {
  uint32_t to;
  const float* from;
  int64_t ld;
  int count, depth;
};

// For stored rows along K. It transposes on the way, one float a copy, which works at any alignment. A warp takes
// 4 rows × 8 of K, and a LINE of 4 more than a multiple of 8 spreads those over all the banks.
template <int THREADS, int SIDE, int LINE, int DEPTH, Edges EDGES>
__device__ inline void copy_turning(const Share& share) {
  constexpr int ROWS_AT_ONCE = THREADS / 8;
  static_assert(SIDE % ROWS_AT_ONCE == 0 && LINE % 8 == 4 && DEPTH % 8 == 0);
  const uint32_t to = opaque(share.to);
  const float* from = opaque(share.from);
#pragma unroll
  for (int i = 0; i < SIDE; i += ROWS_AT_ONCE, from = opaque(from + ROWS_AT_ONCE * share.ld)) {
    if (EDGES == Edges::none || i < share.count) {
#pragma unroll
      for (int j = 0; j < DEPTH; j += 8) {
        async_copy::copy<1>(to + 4 * (j * LINE + i), from + j, EDGES != Edges::all || j < share.depth);
      }
    }
  }
}

// For stored rows that are lines already. A warp takes a whole line, WIDTH floats a copy.
template <int THREADS, int SIDE, int LINE, int DEPTH, Edges EDGES, int WIDTH>
__device__ inline void copy_lines(const Share& share) {
  constexpr int LINES_AT_ONCE = THREADS / 32;
  const uint32_t to = opaque(share.to);
  const float* from = opaque(share.from);
#pragma unroll
  for (int i = 0; i < DEPTH; i += LINES_AT_ONCE, from = opaque(from + LINES_AT_ONCE * share.ld)) {
#pragma unroll
    for (int j = 0; j < SIDE; j += 32 * WIDTH) {
      if ((EDGES == Edges::none && j + 32 * WIDTH <= SIDE) || j < share.count) {
        async_copy::copy<WIDTH>(to + 4 * (i * LINE + j), from + j, EDGES != Edges::all || i < share.depth);
      }
    }
  }
}

// A whole block copies `count` elements of exactly `depth` lines, for kernels that have no ring.
template <int THREADS, int SIDE, int LINE>
__device__ inline void copy_panel(uint32_t to, const float* from, bool along_k, int64_t side_step, int64_t k_step,
                                  int count, int depth) {
  static_assert(THREADS % SIDE == 0);
  if (along_k) {
    const int index = threadIdx.x / 8;
    from += index * side_step;
#pragma unroll 1
    for (int k = threadIdx.x % 8; k < depth; k += 8) {
      copy_turning<THREADS, SIDE, LINE, 8, Edges::sides>(
          {to + 4 * (k * LINE + index), from + k, side_step, count - index});
    }
  } else if (const int index = threadIdx.x % SIDE; index < count) {
    constexpr int LINES_AT_ONCE = THREADS / SIDE;
    int k = LINES_AT_ONCE == 1 ? 0 : threadIdx.x / SIDE;
    from += index * side_step + k * k_step;
#pragma unroll 4
    for (; k < depth; k += LINES_AT_ONCE, from += LINES_AT_ONCE * k_step) {
      async_copy::copy<1>(to + 4 * (k * LINE + index), from);
    }
  }
}

}  // namespace
