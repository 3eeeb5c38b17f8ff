// The end of a kernel whose lanes lie along K: their sums are added, and stored.
#pragma once

#include "problem.cuh"

namespace {

// Adds each of COUNT values over the lanes that are multiples of NEAREST apart. At every step a lane hands half of what
// it holds to its partner, so the totals end up dealt out over those lanes in order, at the front of `values`.
template <int COUNT, int NEAREST, int DISTANCE = 16>
__device__ inline void add_across_lanes(float* values) {
  if constexpr (COUNT == 1) {
    values[0] += __shfl_xor_sync(~0u, values[0], DISTANCE);
  } else {
    const bool upper = threadIdx.x & DISTANCE;
#pragma unroll
    for (int i = 0; i < COUNT / 2; ++i) {
      const float low = values[i], high = values[i + COUNT / 2];
      values[i] = (upper ? high : low) + __shfl_xor_sync(~0u, upper ? low : high, DISTANCE);
    }
  }
  if constexpr (DISTANCE > NEAREST) add_across_lanes<ceil_div(COUNT, 2), NEAREST, DISTANCE / 2>(values);
}

// A lane holds sums for the rows of the wide operand from `place` on, THIN to a row. Lanes NEAREST apart hold the same
// outputs' sums.
template <int THIN, int NEAREST, int COUNT>
__device__ inline void store_lane_sums(float (&sums)[COUNT], const SgemmArgs& args, const Thin& problem,
                                       const Slices& slices, Thin::Place place) {
  constexpr int LANES = 32 / NEAREST;
  const int lane = threadIdx.x % 32 / NEAREST;
  add_across_lanes<COUNT, NEAREST>(sums);
  if (lane * COUNT % LANES != 0) return;  // with fewer totals than lanes, neighbours hold the same one
#pragma unroll
  for (int i = 0; i < ceil_div(COUNT, LANES); ++i) {
    const int output = lane * COUNT / LANES + i;
    problem.store(args, slices, place.product, output % THIN, place.first + output / THIN, sums[i]);
  }
}

}  // namespace
