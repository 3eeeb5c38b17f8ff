// high·low + low·high + high·high over 128 bytes of K, in FP16 or TF32.
#pragma once

#include "turns.cuh"
#include "wgmma.cuh"

namespace k9 {

constexpr int STEPS = 4;       // wgmmas along K
constexpr int STEP = 32 / 16;  // from one to the next, in the units of an operand's description

// A thread's share of B as wgmma operands.
struct SplitB {
  uint32_t high[STEPS][4], low[STEPS][4];
};

// Tensor cores round their running sum toward zero, so the small products go first: only the last four steps round at
// the sum's full size.
template <class Type, int COUNT>
__device__ inline void start_products(float (&sums)[COUNT], const SplitB& b, uint64_t a_high, uint64_t a_low) {
  ptx::wgmma_begin();
  ptx::wgmma<false>(Type{}, sums, b.high[0], a_low);
#pragma unroll
  for (int i = 1; i < STEPS; ++i) ptx::wgmma<true>(Type{}, sums, b.high[i], a_low + i * STEP);
#pragma unroll
  for (int i = 0; i < STEPS; ++i) ptx::wgmma<true>(Type{}, sums, b.low[i], a_high + i * STEP);
#pragma unroll
  for (int i = 0; i < STEPS; ++i) ptx::wgmma<true>(Type{}, sums, b.high[i], a_high + i * STEP);
  ptx::wgmma_commit();
}

// Each slot holds ROWS of A's high rows and then its low ones. Calls add(slot, index, sum) for each of the thread's
// sums, and release(slot) once a slot has been read.
//
// The rows go in pieces, and one piece is added while the next is multiplied, so a turn leaves the tensor cores no gap.
// Below 64 rows, wgmma is too slow for that to pay.
template <class Type, int ROWS, int SLOTS, class Order, class Add, class Release>
__device__ inline void three_products(const SplitB& b, const uint32_t (&slots)[SLOTS], Order turns, Add add,
                                      Release release) {
  constexpr int PIECE = ROWS % 64 == 0 ? 64 : ROWS, IN_SLOT = ROWS / PIECE, PIECES = SLOTS * IN_SLOT;
  constexpr int ROW = STEPS * STEP;
  float sums[2][PIECE / 2];
  const auto start = [&](int piece) {
    const uint64_t a_high = ptx::describe_operand(slots[piece / IN_SLOT]) + piece % IN_SLOT * PIECE * ROW;
    start_products<Type>(sums[piece % 2], b, a_high, a_high + ROWS * ROW);
    if (piece == PIECES - 1) turns.pass();
  };
  turns.await();
  start(0);
#pragma unroll
  for (int piece = 0; piece < PIECES; ++piece) {
    if (piece + 1 < PIECES) {
      start(piece + 1);
      ptx::wgmma_wait<1>(sums[piece % 2]);
    } else {
      ptx::wgmma_wait<0>(sums[piece % 2]);
    }
    if ((piece + 1) % IN_SLOT == 0) release(piece / IN_SLOT);
#pragma unroll
    for (int i = 0; i < PIECE / 2; ++i) add(piece / IN_SLOT, piece % IN_SLOT * PIECE / 2 + i, sums[piece % 2][i]);
  }
}

}  // namespace k9
