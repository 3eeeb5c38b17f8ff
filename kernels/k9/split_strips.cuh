// The same pass for an A that lies along M. A cluster takes a strip of 16 rows, a chunk to a warp, and keeps it in
// registers while its blocks agree on the rows' peaks. So A is read once here too, and transposed on the way.
#pragma once

#include <cooperative_groups.h>

#include "opaque.cuh"
#include "split_rows.cuh"

namespace k9 {

constexpr int STRIP = 16, STRIP_RUN = 8;  // a thread holds 4 rows × STRIP_RUN of K
constexpr int MOST_STRIP_WARPS = 10, MOST_STRIP_BLOCKS = 8;

static __global__ void __launch_bounds__(32 * MOST_STRIP_WARPS, 2)
    split_strips(const __grid_constant__ Problem p, int counters) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ RowTally own[STRIP], whole[STRIP];  // of this block's chunks, and of the cluster's
  dependent::allow();
  const auto cluster = cooperative_groups::this_cluster();
  const int blocks = cluster.num_blocks(), rank = cluster.block_rank(), strips = ceil_div(p.m, STRIP);
  const int of_all = (gridDim.x - 1 - blockIdx.x) / blocks, product = of_all / strips, top = of_all % strips * STRIP;
  const int in_strip = threadIdx.x % 4 * 4, row = top + in_strip, own_class = threadIdx.x / 4 % WITNESSES;
  const int first = (rank * blockDim.x + threadIdx.x) / 4 * STRIP_RUN, step = blocks * blockDim.x / 4 * STRIP_RUN;
  const int end = ceil_div(p.k, BK) * BK;

  const auto load = [&](Quad(&run)[STRIP_RUN], int k) {
    const float* from = p.a.at(product, row, k);
    if (row + 4 <= p.m && k + STRIP_RUN <= p.k && (reinterpret_cast<uintptr_t>(from) / 4 | p.a.column_step) % 4 == 0) {
#pragma unroll
      for (int i = 0; i < STRIP_RUN; ++i, from = opaque(from + p.a.column_step)) run[i] = Quad::aligned(from);
    } else {
#pragma unroll
      for (int i = 0; i < STRIP_RUN; ++i, from = opaque(from + p.a.column_step)) {
        run[i] = Quad::singly(from, k + i < p.k ? p.m - row : 0);
      }
    }
  };
  Quad run[STRIP_RUN];
  load(run, first);
  if (threadIdx.x < STRIP) own[threadIdx.x] = whole[threadIdx.x] = {};
  if (top == 0 && rank == 0) clear_padding(p, product, counters, threadIdx.x, blockDim.x);
  __syncthreads();

  // The second pass goes backward, so that it starts on the run that is still in registers.
  float peaks[4] = {};
  int k = first;
#pragma unroll 1
  while (true) {
#pragma unroll
    for (int i = 0; i < 4 * STRIP_RUN; ++i) peaks[i % 4] = fmaxf(peaks[i % 4], fabsf(run[i / 4].x[i % 4]));
    if (k + step >= end) break;
    load(run, k += step);
  }
#pragma unroll
  for (int r = 0; r < 4; ++r) atomicMax(&own[in_strip + r].peaks[own_class], __float_as_uint(peaks[r]));
  cluster.sync();
  for (int i = threadIdx.x; i < STRIP * WITNESSES * blocks; i += blockDim.x) {
    const int r = i / WITNESSES % STRIP, of_class = i % WITNESSES;
    atomicMax(&whole[r].peaks[of_class], cluster.map_shared_rank(own, i / (STRIP * WITNESSES))[r].peaks[of_class]);
  }
  __syncthreads();

#pragma unroll 1
  while (k < end) {
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      float x[STRIP_RUN];
#pragma unroll
      for (int i = 0; i < STRIP_RUN; ++i) x[i] = run[i].x[r];
      uint32_t high[4], low[4], *const to = halves_at(p, product, opaque(row) + r, k);
      if (row + r >= p.m) continue;
      RowShare share(whole[opaque(in_strip) + r], own_class);
      share.split(x, k, high, low);
      if (share.met_tinies()) {
#pragma unroll
        for (int i = 0; i < STRIP_RUN; ++i) share.note_if_tiny(p, x[i], k + i);
      }
      share.report(own[in_strip + r], own_class);
      *reinterpret_cast<uint4*>(to) = {high[0], high[1], high[2], high[3]};
      *reinterpret_cast<uint4*>(to + BK / 2) = {low[0], low[1], low[2], low[3]};
    }
    if (k == first) break;
    load(run, k -= step);
  }
  __syncthreads();
  if (threadIdx.x < STRIP) cluster.map_shared_rank(whole, 0)[threadIdx.x].absorb_atomically(own[threadIdx.x]);
  cluster.sync();
  if (rank == 0 && threadIdx.x < min(STRIP, p.m - top)) whole[threadIdx.x].publish(p, product, top + threadIdx.x);
#endif
}

inline cudaError_t launch_split_strips(const Problem& p, int counters, cudaStream_t stream) {
  const int chunks = ceil_div(p.k, BK);
  unsigned blocks = 1;
  while (blocks < MOST_STRIP_BLOCKS && chunks > 8 * blocks) blocks *= 2;
  const int warps = std::min<int>(MOST_STRIP_WARPS, ceil_div(chunks, blocks));
  const dependent::Shape shape{blocks * p.a_products * ceil_div(p.m, STRIP), 32 * warps, 0, blocks};
  return dependent::launch(split_strips, shape, stream, false, p, counters);
}

}  // namespace k9
