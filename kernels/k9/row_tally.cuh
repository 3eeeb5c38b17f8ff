// What the threads that split one row of A learn about it, and how they pool that.
#pragma once

#include "halves.cuh"
#include "problem.cuh"

namespace k9 {

// In shared memory, starting as zeros. Every field is an integer sum or a maximum, so the order of threads is nothing
// to the result. Threads fall into WITNESSES classes, which share no aligned four of K,
// and each class names its largest value.
struct alignas(16) RowTally {
  unsigned peaks[WITNESSES];      // the bits of magnitudes
  unsigned witnesses[WITNESSES];  // k + 1
  Tinies tinies;
  unsigned loss;  // times Problem::loss_units

  __device__ float peak() const { return __uint_as_float(max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]))); }

  // All but the peaks.
  __device__ void absorb_atomically(const RowTally& other) {
#pragma unroll
    for (int i = 0; i < WITNESSES; ++i) atomicMax(&witnesses[i], other.witnesses[i]);
    if (other.loss == 0) return;
    atomicAdd(&loss, other.loss);
    tinies.absorb_atomically(other.tinies);
  }

  __device__ void publish(const Problem& p, int product, int row) const {
    constexpr float RISK_PER_LOSS = 1 / (UNDERFLOW_BUDGET * (1 << SCALED_EXPONENT));
    const int64_t record = p.first_record(product) + row;
    p.row_ranges[record] = {peak(), isinf(peak()) ? NAN : __fdividef(loss * RISK_PER_LOSS, p.loss_units)};
    int best = 0;
#pragma unroll
    for (int i = 1; i < WITNESSES; ++i) best = __uint_as_float(peaks[i]) == peak() ? i : best;
    RowClues clues{{}, tinies};
#pragma unroll
    for (int i = 0; i < WITNESSES; ++i) clues.witnesses[i] = int(witnesses[(best + i) % WITNESSES]) - 1;
    p.row_clues[record] = clues;
  }
};

// Splits one thread's part of a row, once the row's peaks are known.
struct RowShare {
  float scale, class_peak;
  unsigned least = ~0u, witness = 0, loss = 0;
  Tinies tinies{};

  __device__ RowShare(const RowTally& row, int own_class) {
    scale = RowBinade(row.peak()).scale();
    class_peak = __uint_as_float(row.peaks[own_class]);
  }

  // Splits neighbours that start at `k`.
  template <int COUNT>
  __device__ void split(const float (&x)[COUNT], int k, uint32_t (&high)[COUNT / 2], uint32_t (&low)[COUNT / 2]) {
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
      const Halves halves({x[i], x[i + 1]}, scale);
      high[i / 2] = bits_of(halves.high), low[i / 2] = bits_of(halves.low);
      least = __vimin3_u32(least, nonzero_order(x[i]), nonzero_order(x[i + 1]));
      if (fabsf(x[i]) == class_peak) witness = k + i + 1;
      if (fabsf(x[i + 1]) == class_peak) witness = k + i + 2;
    }
  }

  __device__ bool met_tinies() const { return __uint_as_float((least + 1) / 2) * scale < TINY && least != ~0u; }

  // The loss is what exceeds any value's own error. It is never zero: scaling may have flushed the value altogether,
  // and even an exact subnormal half can cost the products beside it some low bits.
  __device__ void note_if_tiny(const Problem& p, float x, int k) {
    if (x == 0 || !(fabsf(x) * scale < TINY)) return;
    const Halves halves({x, 0}, scale);
    const float excess = fabsf(halves.rest.x - __low2float(halves.low)) - SPLIT_ERROR * (fabsf(x) * scale);
    loss += max(__float2uint_ru(excess * p.loss_units), 1u);
    tinies.add(k);
  }

  __device__ void report(RowTally& tally, int own_class) const {
    if (class_peak != 0 && witness != 0) atomicMax(&tally.witnesses[own_class], witness);
    if (loss == 0) return;
    atomicAdd(&tally.loss, loss);
    tally.tinies.absorb_atomically(tinies);
  }
};

__device__ inline uint32_t* halves_at(const Problem& p, int product, int row, int k) {
  const int padded_k = ceil_div(p.k, BK) * BK;
  return p.a_halves + (int64_t{product} * p.m + row) * padded_k + k / BK * BK + k % BK / 2;
}

// The threads that split a product's first row also clear what the product kernel expects to find zero.
__device__ inline void clear_padding(const Problem& p, int product, int counters, int thread, int threads) {
  for (int i = p.m + thread; i < p.padded_m; i += threads) p.row_ranges[p.first_record(product) + i] = {};
  for (int i = thread; i < counters && product == 0; i += threads) p.slices_done[i] = 0;
}

}  // namespace k9
