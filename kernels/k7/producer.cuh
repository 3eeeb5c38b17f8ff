// The producer warps: they fill the ring of stages, and hide the operands' edges and alignment from the consumers.
// Rows past M and columns past N are not copied, since what stays in their place reaches only outputs that are never
// stored. Past K both operands are zero-filled, so that no stale Inf or NaN meets a real output.
#pragma once

#include <type_traits>

#include "opaque.cuh"
#include "schedule.cuh"
#include "tile.cuh"

namespace {

// Which edges a stage's copies test for. Every test takes an issue slot from the FMAs.
enum class Edges { none, sides, all };
template <Edges EDGES>
using Testing = std::integral_constant<Edges, EDGES>;

// Transposes on the way, one float a copy, which works at any alignment. A warp takes 4 rows × 8 of K.
template <class T, Edges EDGES>
__device__ inline void copy_a(uint32_t to, const float* from, int64_t lda, int rows, int depth, int thread) {
  constexpr int ROWS_AT_ONCE = PRODUCERS / 8;
  static_assert(T::BM % ROWS_AT_ONCE == 0);
  const int row = thread / 8, k = thread % 8;
  to = opaque(to + 4 * (k * T::A_LINE + row));
  from = opaque(from + (row * lda + k));
#pragma unroll
  for (int i = 0; i < T::BM; i += ROWS_AT_ONCE, from = opaque(from + ROWS_AT_ONCE * lda)) {
    if (EDGES == Edges::none || i < rows - row) {
#pragma unroll
      for (int j = 0; j < T::BK; j += 8) {
        async_copy::copy<1>(to + 4 * (j * T::A_LINE + i), from + j, EDGES != Edges::all || j < depth - k);
      }
    }
  }
}

// A warp takes a whole line, WIDTH floats a copy.
template <class T, Edges EDGES, int WIDTH>
__device__ inline void copy_b(uint32_t to, const float* from, int64_t ldb, int columns, int depth, int thread) {
  constexpr int LINES_AT_ONCE = PRODUCERS / 32;
  const int k = thread / 32, column = thread % 32 * WIDTH;
  to = opaque(to + 4 * (k * T::BN + column));
  from = opaque(from + (k * ldb + column));
#pragma unroll
  for (int i = 0; i < T::BK; i += LINES_AT_ONCE, from = opaque(from + LINES_AT_ONCE * ldb)) {
#pragma unroll
    for (int j = 0; j < T::BN; j += 32 * WIDTH) {
      if ((EDGES == Edges::none && j + 32 * WIDTH <= T::BN) || j < columns - column) {
        async_copy::copy<WIDTH>(to + 4 * (i * T::BN + j), from + j, EDGES != Edges::all || i < depth - k);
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
    const auto fill_stage = [&](auto edges) {
      ring.emptied().wait(ring.parity ^ 1);
      copy_a<T, edges.value>(ring.stage, a, args.lda, rows, last_depth, thread);
      copy_b<T, edges.value, B_WIDTH>(ring.stage + 4 * T::A_FLOATS, b, args.ldb, columns, last_depth, thread);
      ring.filled().arrive_after_copies();
      ring.advance();
      --left, a += T::BK, b += T::BK * args.ldb;
    };
    const int ragged = last_depth < T::BK;  // stages that reach past K: 0 or 1
    if (rows == T::BM && columns == T::BN) {
#pragma unroll 1
      while (left > ragged) fill_stage(Testing<Edges::none>{});
    } else {
#pragma unroll 1
      while (left > ragged) fill_stage(Testing<Edges::sides>{});
    }
    if (ragged) fill_stage(Testing<Edges::all>{});
  }
  async_copy::wait_all();
}

}  // namespace
