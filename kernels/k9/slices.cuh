// Joining a tile that was cut along K.
#pragma once

#include "ptx.cuh"
#include "schedule.cuh"

namespace k9 {

// Leaves this slice's sums in the workspace. The warp that does so last adds up all slices, in their order, and
// returns true. So nobody waits for a block that may not be running, and the result does not depend on who was last.
template <class T>
__device__ inline bool join_slices(const Problem& p, const Job& job, int part, int slices, typename T::PartSums& sums) {
  constexpr int QUADS = T::PART / 8, STRIDE = QUADS * T::MATH_THREADS;
  const int thread = thread_index(), cut_part = job.cut_tile * T::PARTS + part;
  float4* const first = p.slice_sums + cut_part * slices * STRIDE + thread;
  float4* const mine = first + job.slice * STRIDE;
#pragma unroll
  for (int i = 0; i < QUADS; ++i) {
    __stcg(mine + i * T::MATH_THREADS, {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]});
  }
  __syncwarp();
  int earlier = 0;
  if (thread % 32 == 0) earlier = ptx::count_in(p.slices_done + cut_part * T::MATH_WARPS + thread / 32);
  __syncwarp();
  if (__shfl_sync(ALL_LANES, earlier, 0) != slices - 1) return false;

#pragma unroll
  for (float& sum : sums) sum = 0;
  constexpr int IN_FLIGHT = QUADS <= 8 ? (T::MATH_REGISTERS > 200 ? 32 : 16) / QUADS : 1;
#pragma unroll IN_FLIGHT
  for (int slice = 0; slice < slices; ++slice) {
    const float4* from = first + slice * STRIDE;
#pragma unroll
    for (int i = 0; i < QUADS; ++i) {
      const float4 x = __ldcg(from + i * T::MATH_THREADS);
      sums[4 * i] += x.x, sums[4 * i + 1] += x.y, sums[4 * i + 2] += x.z, sums[4 * i + 3] += x.w;
    }
  }
  return true;
}

}  // namespace k9
