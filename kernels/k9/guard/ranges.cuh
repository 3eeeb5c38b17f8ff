// What the guard is told about the rows of A and the columns of B, and what it answers.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace k9 {

// Where along K the tiny values of one row or column lie, if they are at most three. All zeros stands for none. Every
// field is a sum or a maximum, so threads can contribute in any order.
struct Tinies {
  static constexpr unsigned MOST_LISTED = 3;
  unsigned count, inverted_first, last, sum;

  __device__ void add(unsigned k) { ++count, inverted_first = max(inverted_first, ~k), last = max(last, k), sum += k; }

  __device__ void absorb_atomically(const Tinies& other) {
    atomicAdd(&count, other.count);
    atomicMax(&inverted_first, other.inverted_first);
    atomicMax(&last, other.last);
    atomicAdd(&sum, other.sum);
  }

  // The largest magnitude that the other operand has at these places, or `otherwise` if they are too many to list.
  __device__ float largest_partner(const float* line, int64_t step, float otherwise) const {
    if (count > MOST_LISTED) return otherwise;
    const unsigned places[MOST_LISTED] = {last, ~inverted_first, sum - last - ~inverted_first};
    float largest = 0;
#pragma unroll
    for (int i = 0; i < MOST_LISTED; ++i)
      largest = fmaxf(largest, i < count ? fabsf(__ldg(line + places[i] * step)) : 0);
    return largest;
  }
};

// What splitting a row of A leaves for every output's check.
struct alignas(8) RowRange {
  float unit;  // of its sums: its RowBinade, or zero for a row of zeros
  float risk;  // what underflow took from the row, in the guard's terms; NaN if it holds an Inf
};

// What it leaves for the few outputs that need a second look.
constexpr int WITNESSES = 4;
struct alignas(16) RowClues {
  int witnesses[WITNESSES];  // where large values lie, the peak first; negative for none
  Tinies tinies;
};

// The same for a column of B, in shared memory. Zeros stand for none.
struct ColumnClues {
  unsigned witness;  // k + 1 of the largest value that has tiny ones beside it
  Tinies tinies;
};

// The range of a thread's two columns of B. The peaks grow chunk by chunk, and the check fills in the risks.
struct ColumnRange {
  float peak[2], risk[2];
};

// What a warp's share of a job still needs after the FP16 products.
enum Verdict : uint8_t { STANDS = 0, NEEDS_TF32 = 1, NEEDS_FP64 = 2 };
struct alignas(16) Verdicts {
  Verdict of_warp[16];
};

}  // namespace k9
