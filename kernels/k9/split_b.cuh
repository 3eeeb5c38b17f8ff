// B is split inside the product, on its way from shared memory to wgmma's registers, so it is never rewritten.
// Each column gets a scale of its own in each chunk, which needs no pass over B beforehand.
#pragma once

#include "b_layout.cuh"
#include "halves.cuh"

namespace k9 {

// A thread's share of a chunk as wgmma operands, one for each 16 of K.
struct SplitB {
  uint32_t high[BK / 16][4], low[BK / 16][4];
  float unscale[2];  // undoes this chunk's scale, and brings A's rows from 2^14 down to 1
};

__device__ inline SplitB split_b(const RawB& raw, ColumnRange& range) {
  SplitB split;
  float scale[2];
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    float even = 0, odd = 0;
#pragma unroll
    for (const float2 x : raw.pairs[c]) even = fmaxf(even, fabsf(x.x)), odd = fmaxf(odd, fabsf(x.y));
    float peak = fmaxf(even, odd);
    for (int step = 1; step < 4; step *= 2) peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, step));
    range.peak[c] = fmaxf(range.peak[c], peak);
    const ChunkBinade binade(peak);
    scale[c] = binade.scale();
    split.unscale[c] = binade.over_two_to(2 * SCALED_EXPONENT);
  }

  __half2 least[2] = {__float2half2_rn(1), __float2half2_rn(1)};
#pragma unroll
  for (int i = 0; i < BK / 8; ++i) {
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const Halves halves(raw.pairs[c][i], scale[c]);
      split.high[i / 2][i % 2 * 2 + c] = bits_of(halves.high);
      split.low[i / 2][i % 2 * 2 + c] = bits_of(halves.low);
      least[c] = __hmin2(least[c], __habs2(halves.high));
    }
  }

  // Tiny values are rare, so they are told from zeros and counted only where the cheap minimum finds either.
  if (__any_sync(ALL_LANES, !__hbge2(__hmin2(least[0], least[1]), __float2half2_rn(TINY)))) {
    constexpr float RISK_PER_TINY = UNDERFLOW_ERROR * (2 << SCALED_EXPONENT) / UNDERFLOW_BUDGET;
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      float count = 0;
#pragma unroll
      for (const float2 x : raw.pairs[c]) {
        if (is_tiny(x.x, scale[c])) ++count;
        if (is_tiny(x.y, scale[c])) ++count;
      }
      range.risk[c] += count * RISK_PER_TINY * split.unscale[c];
    }
  }
  return split;
}

}  // namespace k9
