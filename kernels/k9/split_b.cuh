// B is split inside the product, on its way from shared memory to wgmma's registers, so it is never rewritten.
// Each column gets a scale of its own in each chunk, which needs no pass over B beforehand.
#pragma once

#include "b_layout.cuh"
#include "halves.cuh"
#include "three_products.cuh"

namespace k9 {

struct ScaledB : SplitB {
  float unscale[2];  // undoes this chunk's scale, and brings A's rows from 2^14 down to 1
};

// Bit 2·i + j of a mask stands for element j of a thread's pair i.
template <class Test>
__device__ inline uint32_t mask_of(const float2 (&pairs)[BK / 8], Test test) {
  uint32_t mask = 0;
#pragma unroll
  for (int i = 0; i < BK / 8; ++i) {
    if (test(pairs[i].x)) mask |= 1 << 2 * i;
    if (test(pairs[i].y)) mask |= 2 << 2 * i;
  }
  return mask;
}

// Counts a column's tiny values towards its risk, and leaves the clues for the second look.
__device__ inline void note_tinies(const float2 (&pairs)[BK / 8], int chunk, float unscale, float peak, float& risk,
                                   ColumnClues& clues) {
  constexpr float RISK_PER_TINY = UNDERFLOW_ERROR * (2 << SCALED_EXPONENT) / UNDERFLOW_BUDGET;
  const uint32_t limit = nonzero_order(unscale * (TINY * (1 << SCALED_EXPONENT)));
  uint32_t least = limit;
#pragma unroll
  for (const float2 x : pairs) least = __vimin3_u32(least, nonzero_order(x.x), nonzero_order(x.y));
  if (__all_sync(ALL_LANES, least == limit)) return;

  const auto place = [&](int bit) { return unsigned(chunk * BK + threadIdx.x % 4 * 2 + bit / 2 * 8 + bit % 2); };
  const uint32_t tiny = mask_of(pairs, [&](float x) { return nonzero_order(x) < limit; });
  const unsigned count = __popc(tiny);
  risk += count * RISK_PER_TINY * unscale;
  if (count > 0) {
    // A thread with more than two gives up the list.
    const unsigned first = place(__ffs(tiny) - 1), last = place(31 - __clz(tiny));
    clues.tinies.absorb_atomically(
        {count > 2 ? Tinies::MOST_LISTED + 1 : count, ~first, last, first + (count - 1) * last});
  }
  if (__any_sync(ALL_LANES, peak < unscale * (2.0f * (1 << 2 * SCALED_EXPONENT)))) {
    const uint32_t at_peak = mask_of(pairs, [&](float x) { return fabsf(x) == peak; });
    if (at_peak != 0 && peak != 0) atomicMax(&clues.witness, place(31 - __clz(at_peak)) + 1);
  }
}

// `clues` is those of the thread's two columns.
__device__ inline ScaledB split_b(const RawB& raw, int chunk, ColumnRange& range, ColumnClues* clues) {
  ScaledB split;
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
#pragma unroll
    for (int c = 0; c < 2; ++c)
      note_tinies(raw.pairs[c], chunk, split.unscale[c], range.peak[c], range.risk[c], clues[c]);
  }
  return split;
}

}  // namespace k9
