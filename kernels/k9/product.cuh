// The product kernel. One warpgroup loads; the others split B, multiply, and keep the running sums in FP32.
#pragma once

#include "dependent_launch.cuh"
#include "fallback.cuh"
#include "guard.cuh"
#include "loads.cuh"
#include "split_b.cuh"

namespace k9 {

// While one warpgroup splits or adds, the other has the tensor cores, and whatever outlasts its products leaves them
// idle. A tile of two parts has two such gaps in a chunk. It uses the first to look at the next chunk of B, which it
// then reads a second time, as no registers are free to keep it.
template <class T>
__device__ inline void multiply_halves(Shared<T>& shared, const Problem& p, const Job& job, int cluster,
                                       typename Shared<T>::ARing& a, ReaderOfB<T>& b, typename T::Sums& sums,
                                       ColumnRange& range) {
  __syncwarp();
  if (const int thread = thread_index(); thread % 2 == 0) shared.column_clues[thread / 2] = {};
  __syncwarp();

  const auto add_part = [&](typename T::PartSums& part, const SplitB& split, const ColumnScales& scales) {
    typename T::PartSums chunk_sums;
    a.await_filled();
    three_products<ptx::Fp16>(chunk_sums, split, shared.a_slot(a.slot()));
    // Every block of the cluster writes to the slot, so each is told.
    if (threadIdx.x % 32 < cluster) ptx::arrive_at(a.emptied(), threadIdx.x % 32);
    a.advance();
#pragma unroll
    for (int i = 0; i < T::PART / 2; ++i)
      part[i] = ptx::settled(fmaf(chunk_sums[i], scales.unscale(i / 2 % 2), part[i]));
  };

  if constexpr (T::PARTS == 1) {
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
      const RawB raw = b.read(shared, p);
      const ColumnScales scales = scales_of(raw, range);
      const SplitB split = split_b(raw, scales);
      if (may_hold_tinies(split)) note_tinies(raw, chunk, scales, range, shared.column_clues);
      b.release();
      add_part(sums[0], split, scales);
    }
  } else {
    const auto look_at = [&](int chunk) {
      const RawB raw = b.read(shared, p);
      const ColumnScales scales = scales_of(raw, range);
      note_tinies(raw, chunk, scales, range, shared.column_clues);
      return scales;
    };
    ColumnScales next = look_at(job.first_chunk);
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
      const ColumnScales scales = next;
      const SplitB split = split_b(b.read_again(shared, p), scales);
      b.release();
      add_part(sums[0], split, scales);
      if (chunk + 1 < job.end_chunk) next = look_at(chunk + 1);
      add_part(sums[1], split, scales);
    }
  }
}

template <class T>
__device__ inline void compute_tiles(Shared<T>& shared, const Problem& p, const Schedule& schedule) {
  auto a = shared.a_ring();
  ReaderOfB<T> b{shared.b_ring(), ShareOfB<T::BN>(p)};
  Forecast<T> forecast;
  dependent::wait();
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
    if (const Verdict expected = forecast.next(shared, schedule, index); __any_sync(ALL_LANES, expected != STANDS)) {
      shared.record(schedule.verdicts(p, index), expected);
      continue;
    }
    if (const int row = 4 * thread_index(); row < T::BM)
      ptx::prefetch(p.row_ranges + p.first_record(job.product) + job.row + row);
    typename T::Sums sums = {};
    ColumnRange range{};
    multiply_halves<T>(shared, p, job, schedule.cluster, a, b, sums, range);

    const Verdict verdict = unscale_and_judge<T>(p, job, sums, range, shared.column_clues);
    forecast.report(shared, schedule, index, verdict);
    shared.record(schedule.verdicts(p, index), verdict);
    if (__any_sync(ALL_LANES, verdict != STANDS)) continue;
    deliver<T>(p, job, schedule.slices, sums);
  }
  recompute_failures(shared, p, schedule, b);
}

template <class T>
static __global__ void __launch_bounds__(T::THREADS, 1)
    split_product(const __grid_constant__ Maps maps, const __grid_constant__ Problem p,
                  const __grid_constant__ Schedule schedule) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<T>*>(memory);
  if (threadIdx.x == 0) shared.init(schedule.cluster);
  __syncthreads();
  if (schedule.cluster > 1) ptx::sync_cluster();

  const int warp = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);  // the shuffle tells the compiler that it is uniform
  if (warp < T::MATH_WARPS) {
    ptx::grow_registers<T::MATH_REGISTERS>();
    compute_tiles(shared, p, schedule);
  } else {
    ptx::shrink_registers<T::LOAD_REGISTERS>();
    if (warp == T::MATH_WARPS) {
      if (ptx::elected()) load_a(shared, maps.a, p, schedule);
    } else if (warp == T::MATH_WARPS + 1) {
      if (ptx::elected()) load_b(shared, maps, p, schedule);
    }
  }
#endif
}

}  // namespace k9
