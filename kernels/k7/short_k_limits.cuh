// Which problems take short_k.cuh. auto needs to know too, and has no device code.
#pragma once

#include "sgemm.cuh"

constexpr int LONGEST_SHORT_K = 60;  // its operands then just fit in 48 KB of shared memory

// With few rows or columns most of its tile is idle, which matters once there are more than a few FMAs to an output.
inline bool takes_short_k(const SgemmArgs& args) {
  return args.k <= 16 || (args.k <= LONGEST_SHORT_K && args.m >= 128 && args.n > 16);
}
