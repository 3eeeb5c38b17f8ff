// Where along K the tiny values of one row or column lie, if they are at most three.
#pragma once

#include <cuda_runtime.h>

namespace k9 {

// All zeros stands for none. Every field is a sum or a maximum, so threads can contribute in any order.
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

}  // namespace k9
