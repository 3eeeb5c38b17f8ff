// B is split inside the product, on its way from shared memory to the tensor cores' registers, so it is never
// rewritten. Each column gets a scale of its own in each chunk, which needs no pass over B beforehand.
#pragma once

#include "shortfall.cuh"

namespace k9 {

// A thread's share of a chunk: in each of its two columns, k = 8·i + 2·(lane % 4) and the next.
struct RawB {
  float2 pairs[2][BK / 8];

  // pair_at(j, i) gives two neighbours in line j, 8·i further along K.
  template <class PairAt>
  __device__ static RawB from_columns(PairAt pair_at) {
    RawB raw;
#pragma unroll
    for (int i = 0; i < BK / 8; ++i) raw.pairs[0][i] = pair_at(0, i), raw.pairs[1][i] = pair_at(1, i);
    return raw;
  }

  template <class PairAt>
  __device__ static RawB from_rows(PairAt pair_at) {
    RawB raw;
#pragma unroll
    for (int i = 0; i < BK / 8; ++i) {
      const float2 upper = pair_at(0, i), lower = pair_at(1, i);
      raw.pairs[0][i] = {upper.x, lower.x}, raw.pairs[1][i] = {upper.y, lower.y};
    }
    return raw;
  }
};

// The same as operands of the tensor cores, for 128 bytes of K.
struct SplitB {
  uint32_t high[STEPS][4], low[STEPS][4];
};

// Of a thread's two columns, in one chunk.
struct ColumnScales {
  ChunkBinade binades[2];

  __device__ float scale(int c) const { return binades[c].scale(); }
  // Undoes that, and brings A's rows from 2^14 down to 1.
  __device__ float unscale(int c) const { return binades[c].over_two_to(2 * SCALED_EXPONENT); }
  // Values whose nonzero_order lies below this are tiny.
  __device__ uint32_t tiny_order(int c) const { return nonzero_order(binades[c].over_two_to(SCALED_EXPONENT) * TINY); }
};

// `suspect` is the cheapest test for tiny values, which takes zeros for them too.
__device__ inline SplitB split_b(const RawB& raw, const ColumnScales& scales, bool& suspect) {
  SplitB split;
  __half2 least[2] = {__float2half2_rn(1), __float2half2_rn(1)};
#pragma unroll
  for (int i = 0; i < BK / 8; ++i) {
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const Halves halves(raw.pairs[c][i], scales.scale(c));
      split.high[i / 2][i % 2 * 2 + c] = bits_of(halves.high);
      split.low[i / 2][i % 2 * 2 + c] = bits_of(halves.low);
      least[c] = __hmin2(least[c], __habs2(halves.high));
    }
  }
  suspect = !__hbge2(__hmin2(least[0], least[1]), __float2half2_rn(TINY));
  return split;
}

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

// Counts tiny values towards their columns' risks, and leaves clues for the second look.
__device__ inline void note_tinies(const RawB& raw, int chunk, const ColumnScales& scales, const ColumnRange& range,
                                   ColumnNotes* notes) {
  uint32_t least[2] = {~0u, ~0u};
#pragma unroll
  for (int c = 0; c < 2; ++c) {
#pragma unroll
    for (const float2 x : raw.pairs[c]) least[c] = __vimin3_u32(least[c], nonzero_order(x.x), nonzero_order(x.y));
  }
  if (!__any_sync(ALL_LANES, least[0] < scales.tiny_order(0) || least[1] < scales.tiny_order(1))) return;

  constexpr float RISK_PER_TINY = UNDERFLOW_ERROR * (2 << SCALED_EXPONENT) / UNDERFLOW_BUDGET;
  notes += Outputs::column_in_tile();
  const unsigned first_k = chunk * BK + thread_index() % 4 * 2;
  const auto place = [&](int bit) { return unsigned(first_k + bit / 2 * 8 + bit % 2); };
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    const uint32_t tiny = mask_of(raw.pairs[c], [&](float x) { return nonzero_order(x) < scales.tiny_order(c); });
    const unsigned count = __popc(tiny);
    unsigned in_column = count;
    for (int step = 1; step < 4; step *= 2) in_column += __shfl_xor_sync(ALL_LANES, in_column, step);
    if (thread_index() % 4 == 0) notes[c].risk += in_column * RISK_PER_TINY * scales.unscale(c);
    if (count > 0) {
      // A thread with more than two gives up the list.
      const unsigned first = place(__ffs(tiny) - 1), last = place(31 - __clz(tiny));
      notes[c].clues.tinies.absorb_atomically(
          {count > 2 ? Tinies::MOST_LISTED + 1 : count, ~first, last, first + (count - 1) * last});
    }
    if (__any_sync(ALL_LANES, range.peak[c] < 2 * scales.binades[c].value())) {
      const uint32_t at_peak = mask_of(raw.pairs[c], [&](float x) { return fabsf(x) == range.peak[c]; });
      if (at_peak != 0 && range.peak[c] != 0) atomicMax(&notes[c].clues.witness, place(31 - __clz(at_peak)) + 1);
    }
  }
}

// Takes a chunk's peaks into the range. `begins` says whether one of the columns had only zeros before.
__device__ inline ColumnScales scales_of(const RawB& raw, ColumnRange& range, bool& begins) {
  float peaks[2];
  begins = false;
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    float even = 0, odd = 0;
#pragma unroll
    for (const float2 x : raw.pairs[c]) even = fmaxf(even, fabsf(x.x)), odd = fmaxf(odd, fabsf(x.y));
    peaks[c] = fmaxf(even, odd);
    for (int step = 1; step < 4; step *= 2) peaks[c] = fmaxf(peaks[c], __shfl_xor_sync(ALL_LANES, peaks[c], step));
    begins |= range.peak[c] == 0 & peaks[c] != 0;
    range.peak[c] = fmaxf(range.peak[c], peaks[c]);
  }
  return {ChunkBinade(peaks[0]), ChunkBinade(peaks[1])};
}

__device__ inline void clear_notes(ColumnNotes* notes) {
  __syncwarp();
  if (const int thread = thread_index(); thread % 2 == 0) notes[thread / 2] = {};
  __syncwarp();
}

__device__ inline void sample_columns(const SplitB& b, int chunk, bool with_signs, ColumnNotes* notes) {
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    Sampler sampler;
#pragma unroll
    for (int i = 0; i < STEPS; ++i) sampler.add(i, b.high[i][c], b.low[i][c], b.high[i][2 + c], b.low[i][2 + c]);
#pragma unroll
    for (int i = 0; i < 4; ++i) sampler.add_signs(4 * i, b.high[i / 2][i % 2 * 2 + c]);
    sampler.signs = with_signs ? sampler.signs >> thread_index() % 4 : 0;
    notes[Outputs::column_in_tile() + c].sample.absorb_atomically(sampler.sample(chunk));
  }
}

// A math thread's two columns, through the chunks of one job. A warp samples each chunk in which one of its columns has
// its first values. If that chunk has zeros it may be only the edge of a band, so the next is sampled too.
struct Columns {
  ColumnRange range{};
  bool at_edge = false;

  __device__ SplitB split(const RawB& raw, int chunk, ColumnNotes* notes, ColumnScales& scales) {
    bool begins, suspect;
    scales = scales_of(raw, range, begins);
    const SplitB split = split_b(raw, scales, suspect);
    if (__any_sync(ALL_LANES, suspect | begins | at_edge)) {
      suspect = __any_sync(ALL_LANES, suspect), begins = __any_sync(ALL_LANES, begins);
      // In the other order, ptxas has the tile of 192 rows split every chunk twice.
      if (__any_sync(ALL_LANES, begins | at_edge)) sample_columns(split, chunk, begins, notes);
      if (suspect) note_tinies(raw, chunk, scales, range, notes);
      at_edge = begins & suspect;
    }
    return split;
  }
};

}  // namespace k9
