// high·low + low·high + high·high over 128 bytes of K, in FP16 or TF32.
#pragma once

#include "wgmma.cuh"

namespace k9 {

constexpr int STEPS = 4;  // wgmmas along K

// A thread's share of B as wgmma operands.
struct SplitB {
  uint32_t high[STEPS][4], low[STEPS][4];
};

// `slot` holds A's high rows and then its low ones. Tensor cores round their running sum toward zero, so the small
// products go first: only the last four steps round at the sum's full size.
template <class Type, int COUNT>
__device__ inline void three_products(float (&sums)[COUNT], const SplitB& b, uint32_t slot) {
  constexpr int ROWS = 2 * COUNT, STEP = 32 / 16;
  const uint64_t a_high = ptx::describe_operand(slot), a_low = a_high + ROWS * STEPS * STEP;
  ptx::wgmma_begin();
  ptx::wgmma<false>(Type{}, sums, b.high[0], a_low);
#pragma unroll
  for (int i = 1; i < STEPS; ++i) ptx::wgmma<true>(Type{}, sums, b.high[i], a_low + i * STEP);
#pragma unroll
  for (int i = 0; i < STEPS; ++i) ptx::wgmma<true>(Type{}, sums, b.low[i], a_high + i * STEP);
#pragma unroll
  for (int i = 0; i < STEPS; ++i) ptx::wgmma<true>(Type{}, sums, b.high[i], a_high + i * STEP);
  ptx::wgmma_commit();
  ptx::wgmma_wait(sums);
}

}  // namespace k9
