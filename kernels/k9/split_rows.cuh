// The pass before the product, for an A that lies along K: scales each row and splits it into halves, reading it from
// memory once.
#pragma once

#include <algorithm>

#include "dependent_launch.cuh"
#include "row_tally.cuh"

namespace k9 {

constexpr int KEPT_QUADS = 4;  // groups of four values that a thread keeps between finding the scale and using it
constexpr int FEWEST_ACROSS = 8, MOST_ACROSS = 640, FEWEST_THREADS = 128;

struct Quad {
  float x[4];

  // Four neighbours in memory, of which `count` exist.
  __device__ static Quad load(const float* from, int count) {
    return count >= 4 && reinterpret_cast<uintptr_t>(from) % 16 == 0 ? aligned(from) : singly(from, count);
  }
  __device__ static Quad aligned(const float* from) {
    const float4 all = __ldg(reinterpret_cast<const float4*>(from));
    return {all.x, all.y, all.z, all.w};
  }
  __device__ static Quad singly(const float* from, int count) {
    const auto value = [&](int i) { return i < count ? __ldg(from + i) : 0.0f; };
    return {value(0), value(1), value(2), value(3)};
  }
};

// blockDim.x threads share a row.
static __global__ void __launch_bounds__(MOST_ACROSS, 2) split_rows(const __grid_constant__ Problem p, int counters) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ RowTally tallies[FEWEST_THREADS / FEWEST_ACROSS];
  dependent::allow();

  // From the bottom up, so that the rows which the product wants first are still in L2.
  const int of_all = p.a_products * p.m - 1 - int(blockIdx.x * blockDim.y + threadIdx.y);
  const int product = p.a_products > 1 ? of_all / p.m : 0, row = of_all - product * p.m;
  const int end = of_all < 0 ? 0 : ceil_div(p.k, BK) * BK, first = 4 * threadIdx.x, step = 4 * blockDim.x;
  const float* const from = p.a.at(product, row, 0);
  Quad kept[KEPT_QUADS];
  const int length = min(end, p.k);
  if ((reinterpret_cast<uintptr_t>(from) / 4 | p.k) % 4 == 0) {
#pragma unroll
    for (int i = 0, k = first; i < KEPT_QUADS; ++i, k += step) kept[i] = k < length ? Quad::aligned(from + k) : Quad{};
  } else {
#pragma unroll
    for (int i = 0, k = first; i < KEPT_QUADS; ++i, k += step) kept[i] = Quad::singly(from + k, length - k);
  }
  const auto for_each_quad = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < KEPT_QUADS; ++i) {
      if (first + i * step < end) visit(first + i * step, kept[i]);
    }
#pragma unroll 1
    for (int k = first + KEPT_QUADS * step; k < end; k += step) visit(k, Quad::load(from + k, p.k - k));
  };
  RowTally& tally = tallies[threadIdx.y];
  if (threadIdx.x == 0) tally = {};
  if (of_all >= 0 && row == 0) clear_padding(p, product, counters, threadIdx.x, blockDim.x);
  __syncthreads();

  float peak = 0;
  const int own_class = threadIdx.x % WITNESSES;
  for_each_quad([&](int, const Quad& quad) {
    for (const float x : quad.x) peak = fmaxf(peak, fabsf(x));
  });
  atomicMax(&tally.peaks[own_class], __float_as_uint(peak));
  __syncthreads();

  RowShare share(tally, own_class);
  uint32_t* const halves = halves_at(p, product, row, 0);
  for_each_quad([&](int k, const Quad& quad) {
    uint32_t high[2], low[2], *const to = halves + k / BK * BK + k % BK / 2;
    share.split(quad.x, k, high, low);
    *reinterpret_cast<uint2*>(to) = {high[0], high[1]};
    *reinterpret_cast<uint2*>(to + BK / 2) = {low[0], low[1]};
  });
  if (share.met_tinies()) {
    for_each_quad([&](int k, const Quad& quad) {
#pragma unroll
      for (int i = 0; i < 4; ++i) share.note_if_tiny(p, quad.x[i], k + i);
    });
  }
  share.report(tally, own_class);
  __syncthreads();
  if (threadIdx.x == 0 && of_all >= 0) tally.publish(p, product, row);
#endif
}

inline cudaError_t launch_split_rows(const Problem& p, int counters, cudaStream_t stream) {
  const int wanted = ceil_div(p.k, BK) * BK / (4 * KEPT_QUADS);
  const int across =
      std::min(MOST_ACROSS, wanted <= 16 ? ceil_div(wanted, FEWEST_ACROSS) * FEWEST_ACROSS : ceil_div(wanted, 32) * 32);
  const int down = std::max(1, FEWEST_THREADS / across);
  return dependent::launch(split_rows, {ceil_div(p.a_products * p.m, down), dim3(across, down)}, stream, false, p,
                           counters);
}

}  // namespace k9
