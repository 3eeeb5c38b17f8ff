// Which problems take short_k.cuh, and which small_products.cuh. auto needs to know too, and has no device code.
#pragma once

#include <algorithm>

#include "sgemm.cuh"

constexpr int LONGEST_SHORT_K = 60;  // its operands then just fit in 48 KB of shared memory

// With few rows or columns most of its tile is idle, which matters once there are more than a few FMAs to an output.
inline bool takes_short_k(const SgemmArgs& args) {
  return args.k <= 16 || (args.k <= LONGEST_SHORT_K && args.m >= 128 && args.n > 16);
}

constexpr int LARGEST_SMALL_SIDE = 64;
constexpr int64_t LARGEST_TILED_BATCH = 1 << 24;  // with more products, a count of tiles could pass 31 bits

// K is never split there, so a long one needs many products to fill the GPU. A thin product is better streamed.
inline bool takes_small_products(const SgemmArgs& args) {
  if (args.batch > LARGEST_TILED_BATCH) return true;
  const int64_t longest_k = std::min(args.m, args.n) > 8 ? args.batch : std::min<int64_t>(args.batch, 64);
  return args.batch > 1 && std::max(args.m, args.n) <= LARGEST_SMALL_SIDE && (args.k <= 32 || args.k <= longest_k);
}
