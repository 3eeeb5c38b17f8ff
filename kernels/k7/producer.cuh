// The producer warps: they fill the ring of stages, and are the only ones to know about edges and alignment.
// Rows past M and columns past N are not copied, since what stays in their place reaches only outputs that are never
// stored. Past K both operands are zero-filled, so that no stale Inf or NaN meets a real output.
#pragma once

#include <type_traits>

#include "opaque.cuh"
#include "schedule.cuh"
#include "tile.cuh"

namespace {

// Transposes on the way, one float a copy, so any alignment is as fast as any other. A warp takes 4 rows × 8 of K.
template <class T, bool EDGE>
__device__ inline void copy_a(uint32_t to, const float* from, int64_t lda, int rows, int depth, int thread) {
  constexpr int ROWS_AT_ONCE = PRODUCERS / 8;
  static_assert(T::BM % ROWS_AT_ONCE == 0);
  const int row = thread / 8, k = thread % 8;
  to = opaque(to + 4 * (k * T::A_LINE + row));
  from = opaque(from + (row * lda + k));
#pragma unroll
  for (int i = 0; i < T::BM; i += ROWS_AT_ONCE, from = opaque(from + ROWS_AT_ONCE * lda)) {
    if (!EDGE || i < rows - row) {
#pragma unroll
      for (int j = 0; j < T::BK; j += 8) {
        async_copy::copy<1>(to + 4 * (j * T::A_LINE + i), from + j, !EDGE || j < depth - k);
      }
    }
  }
}

// A warp takes a whole line, WIDTH floats a copy.
template <class T, bool EDGE, int WIDTH>
__device__ inline void copy_b(uint32_t to, const float* from, int64_t ldb, int columns, int depth, int thread) {
  constexpr int LINES_AT_ONCE = PRODUCERS / 32;
  const int k = thread / 32, column = thread % 32 * WIDTH;
  to = opaque(to + 4 * (k * T::BN + column));
  from = opaque(from + (k * ldb + column));
#pragma unroll
  for (int i = 0; i < T::BK; i += LINES_AT_ONCE, from = opaque(from + LINES_AT_ONCE * ldb)) {
#pragma unroll
    for (int j = 0; j < T::BN; j += 32 * WIDTH) {
      if (EDGE ? j < columns - column : j + 32 * WIDTH <= T::BN || j + column < T::BN) {
        async_copy::copy<WIDTH>(to + 4 * (i * T::BN + j), from + j, !EDGE || i < depth - k);
      }
    }
  }
}

template <class T, int B_WIDTH>
__device__ inline void produce(const SgemmArgs& args, const Schedule& schedule, Ring<T> ring, int thread) {
  Pieces<T> pieces(schedule);
  for (Piece piece; pieces.next(piece);) {
    const int rows = min(args.m - piece.row, int64_t(T::BM)), columns = min(args.n - piece.column, int64_t(T::BN));
    const int64_t k = int64_t(piece.first_step) * T::BK;
    const float* a = args.a + piece.row * args.lda + k;
    const float* b = args.b + k * args.ldb + piece.column;
    const int last_depth = min(args.k - k - int64_t(piece.steps - 1) * T::BK, int64_t(T::BK));

    int left = piece.steps;
    const auto fill_stage = [&](auto edge, int depth) {
      ring.emptied().wait(ring.parity ^ 1);
      copy_a<T, edge.value>(ring.stage, a, args.lda, rows, depth, thread);
      copy_b<T, edge.value, B_WIDTH>(ring.stage + 4 * T::A_FLOATS, b, args.ldb, columns, depth, thread);
      ring.filled().arrive_after_copies();
      ring.advance();
      --left, a += T::BK, b += T::BK * args.ldb;
    };
    // Every instruction here takes an issue slot from the FMAs, so inner tiles skip the tests for edges.
    if (rows == T::BM && columns == T::BN) {
#pragma unroll 1
      while (left > 1) fill_stage(std::false_type{}, T::BK);
    }
#pragma unroll 1
    while (left > 0) fill_stage(std::true_type{}, left > 1 ? T::BK : last_depth);
  }
  async_copy::wait_all();
}

}  // namespace
