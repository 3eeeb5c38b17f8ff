// The pass before the product: scales each row of A and splits it into halves, reading it from memory once.
#pragma once

#include <algorithm>

#include "dependent_launch.cuh"
#include "halves.cuh"
#include "problem.cuh"

namespace k9 {

constexpr int KEPT_QUADS = 4;  // groups of four values that a thread keeps between finding the scale and using it

template <bool TRANSPOSED>
__device__ inline float4 load_quad(const Problem& p, int row, int k) {
  const float* from = p.a.at<TRANSPOSED>(row, k);
  if (!TRANSPOSED && k + 4 <= p.k && reinterpret_cast<uintptr_t>(from) % 16 == 0) {
    return __ldg(reinterpret_cast<const float4*>(from));
  }
  const auto value = [&](int i) { return k + i < p.k ? __ldg(p.a.at<TRANSPOSED>(row, k + i)) : 0.0f; };
  return {value(0), value(1), value(2), value(3)};
}

// Combines a value over the threads of a row, which are whole warps, in a fixed order.
template <class Combine>
__device__ inline float over_row(float value, float (&of_warp)[32], Combine combine) {
  const int warps = blockDim.x / 32, lane = threadIdx.x % 32;
  const auto over_warp = [&](float x) {
    for (int step = 16; step > 0; step /= 2) x = combine(x, __shfl_xor_sync(ALL_LANES, x, step));
    return x;
  };
  value = over_warp(value);
  if (warps == 1) return value;
  if (lane == 0) of_warp[threadIdx.y * warps + threadIdx.x / 32] = value;
  __syncthreads();
  return over_warp(lane < warps ? of_warp[threadIdx.y * warps + lane] : 0.0f);
}

// What the halves lose of a tiny value. It is never zero: scaling may have flushed the value altogether, and even an
// exact subnormal half can cost the products beside it some low bits.
__device__ inline float underflow_of(float x, float scale, float rest, float low) {
  return is_tiny(x, scale) ? fmaxf(fabsf(rest - low), 0x1p-32f) : 0.0f;
}

// blockDim.x threads share a row. The first block also clears what the product expects to find zero.
template <bool TRANSPOSED>
static __global__ void __launch_bounds__(1024) split_a(const Problem p, int padded_m, int counters) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ float peaks[32], losses[32];
  dependent::allow();
  if (blockIdx.x == 0) {
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
    for (int i = thread; i < counters; i += threads) p.slices_done[i] = 0;
    for (int i = p.m + thread; i < padded_m; i += threads) p.row_ranges[i] = {};
  }

  // From the bottom up, so that the rows which the product wants first are still in L2.
  const int row = p.m - 1 - int(blockIdx.x * blockDim.y + threadIdx.y);
  const int padded_k = ceil_div(p.k, BK) * BK, end = row < 0 ? 0 : padded_k;
  const int first = 4 * threadIdx.x, step = 4 * blockDim.x;
  float4 kept[KEPT_QUADS];
#pragma unroll
  for (int i = 0; i < KEPT_QUADS; ++i) {
    if (first + i * step < end) kept[i] = load_quad<TRANSPOSED>(p, row, first + i * step);
  }
  const auto for_each_quad = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < KEPT_QUADS; ++i) {
      if (first + i * step < end) visit(first + i * step, kept[i]);
    }
    for (int k = first + KEPT_QUADS * step; k < end; k += step) visit(k, load_quad<TRANSPOSED>(p, row, k));
  };

  float peak = 0;
  for_each_quad(
      [&](int, float4 x) { peak = fmaxf(fmaxf(peak, fmaxf(fabsf(x.x), fabsf(x.y))), fmaxf(fabsf(x.z), fabsf(x.w))); });
  peak = over_row(peak, peaks, [](float x, float y) { return fmaxf(x, y); });
  const float scale = RowBinade(peak).scale();

  float loss = 0;
  for_each_quad([&](int k, float4 x) {
    const Halves left({x.x, x.y}, scale), right({x.z, x.w}, scale);
    uint32_t* to = p.a_halves + int64_t{row} * padded_k + k / BK * BK + k % BK / 2;
    *reinterpret_cast<uint2*>(to) = {bits_of(left.high), bits_of(right.high)};
    *reinterpret_cast<uint2*>(to + BK / 2) = {bits_of(left.low), bits_of(right.low)};
    if (fminf(fminf(fabsf(x.x), fabsf(x.y)), fminf(fabsf(x.z), fabsf(x.w))) * scale < TINY) {
      loss += underflow_of(x.x, scale, left.rest.x, __low2float(left.low)) +
              underflow_of(x.y, scale, left.rest.y, __high2float(left.low)) +
              underflow_of(x.z, scale, right.rest.x, __low2float(right.low)) +
              underflow_of(x.w, scale, right.rest.y, __high2float(right.low));
    }
  });
  loss = over_row(loss, losses, [](float x, float y) { return x + y; });
  if (threadIdx.x == 0 && row >= 0) {
    constexpr float RISK_PER_LOSS = 1 / (UNDERFLOW_BUDGET * (1 << SCALED_EXPONENT));
    p.row_ranges[row] = {peak, isinf(peak) ? NAN : loss * RISK_PER_LOSS};
  }
#endif
}

template <bool TRANSPOSED>
inline void launch_split_a(const Problem& p, int padded_m, int counters, cudaStream_t stream) {
  const int across = std::min(1024, 32 * ceil_div(p.k, 32 * 4 * KEPT_QUADS)), down = std::max(1, 128 / across);
  split_a<TRANSPOSED><<<ceil_div(p.m, down), dim3(across, down), 0, stream>>>(p, padded_m, counters);
}

}  // namespace k9
