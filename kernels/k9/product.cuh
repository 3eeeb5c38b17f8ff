// The product kernel. One warpgroup loads; the others split B, multiply, and keep the running sums in FP32.
#pragma once

#include "dependent_launch.cuh"
#include "fallback.cuh"
#include "guard.cuh"
#include "loads.cuh"
#include "second_look.cuh"
#include "split_b.cuh"

namespace k9 {

template <class T>
__device__ inline void multiply_halves(Shared<T>& shared, const Problem& p, const Job& job, int cluster,
                                       typename T::Order turns, typename Shared<T>::ARing& a, ReaderOfB<T>& b,
                                       typename T::Sums& sums, ColumnRange& range) {
  __syncwarp();
  if (const int thread = thread_index(); thread % 2 == 0) shared.column_clues[thread / 2] = {};
  __syncwarp();
#pragma unroll 1
  for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
    const RawB raw = b.read(shared, p);
    const ColumnScales scales = scales_of(raw, range);
    bool suspect;
    const SplitB split = split_b(raw, scales, suspect);
    if (suspect) note_tinies(raw, chunk, scales, range, shared.column_clues);
    b.release();

    uint32_t slots[T::PARTS];
    async_copy::Barrier emptied[T::PARTS];
#pragma unroll
    for (int part = 0; part < T::PARTS; ++part, a.advance()) {
      a.await_filled();
      slots[part] = shared.a_slot(a.slot()), emptied[part] = a.emptied();
    }
    const auto add = [&](int part, int i, float sum) {
      sums[part][i] = fmaf(sum, scales.unscale(i / 2 % 2), sums[part][i]);
    };
    // Every block of the cluster writes to a slot, so each is told.
    const auto release = [&](int part) {
      if (threadIdx.x % 32 < cluster) ptx::arrive_at(emptied[part], threadIdx.x % 32);
    };
    three_products<ptx::Fp16, T::PART>(split, slots, turns, add, release);
  }
}

template <class T>
__device__ inline void compute_tiles(Shared<T>& shared, const Problem& p, const Schedule& schedule,
                                     typename T::Order turns) {
  auto a = shared.a_ring();
  ReaderOfB<T> b{shared.b_ring(), ShareOfB<T::BN>(p)};
  Forecast<T> forecast;
  bool verdicts_given = false;
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
    if (const Verdict expected = forecast.next(shared, schedule, index); __any_sync(ALL_LANES, expected != STANDS)) {
      shared.record(schedule.verdicts(p, index), expected);
      continue;
    }
    typename T::Sums sums = {};
    ColumnRange range{};
    multiply_halves<T>(shared, p, job, schedule.cluster, turns, a, b, sums, range);

    dependent::wait();
    const Doubts doubts = unscale_and_check<T>(p, job, sums, range);
    const bool doubtful = __any_sync(ALL_LANES, doubts.any());
    // A long job's warps tell each other of huge columns, so that none spends time on a tile that FP64 will take.
    const bool long_job = schedule.forecasts && job.cut_tile < 0;
    if (long_job) shared.share_peaks(index, fmaxf(range.peak[0], range.peak[1]) >= TF32_PEAK_LIMIT, doubtful);
    // A short call mostly ends here, since each jump over the code below can cost it a trip to memory.
    const bool last = index + schedule.job_step() >= schedule.jobs();
    if (T::PARTS == 1 && __all_sync(ALL_LANES, last && !doubtful && EarlyStores::serve(p, job))) {
      shared.record(schedule.verdicts(p, index), STANDS);
      shared.exit_unless_failed();
      verdicts_given = true;
    }
    Outcome outcome{STANDS};
    if (doubtful) {
      outcome =
          second_look<T>(p, job, doubts, range, long_job && shared.last_huge_job == index, shared.column_clues, sums);
    }
    const Verdict verdict = outcome.verdict;
    forecast.report(shared, schedule, index, outcome.costly ? NEEDS_TF32 : verdict);
    shared.record(schedule.verdicts(p, index), verdict);
    const bool stored = EarlyStores::serve(p, job) && !outcome.repaired;
    if (__all_sync(ALL_LANES, verdict == STANDS && !stored)) deliver<T>(p, job, schedule.slices, sums);
  }
  if (!verdicts_given) ptx::arrive_as_warp(shared.verdicts_given.handle());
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
    compute_tiles(shared, p, schedule, typename T::Order(warp));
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
