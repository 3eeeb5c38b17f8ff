// How a block's warps tell each other which jobs need the fallback.
#pragma once

#include "../ptx.cuh"
#include "../split_b.cuh"
#include "ring.cuh"

namespace k9 {

using BarrierPair = uint64_t[2];

// The guard's part of a block's shared memory.
template <class T>
struct GuardState {
  static constexpr int WIDE_SLOTS = 3;  // of A's slots, for the fallback
  using WideRing = SlotRing<WIDE_SLOTS, sizeof(BarrierPair)>;

  ColumnNotes notes[T::BN];
  BarrierPair wide_barriers[WIDE_SLOTS];
  uint64_t probe_barrier, verdict_barrier;
  unsigned probe_votes[2];  // probes alternate between these
  int last_huge_job;
  unsigned failed, surprised;  // some job needs the fallback; some job turned out too large for TF32

  __device__ WideRing wide_ring() const { return WideRing(async_copy::shared_address(wide_barriers)); }
  __device__ async_copy::Barrier probe_judged() const { return {async_copy::shared_address(&probe_barrier)}; }
  __device__ async_copy::Barrier verdicts_given() const { return {async_copy::shared_address(&verdict_barrier)}; }

  __device__ void init(int cluster) {
    wide_ring().init(T::MATH_THREADS, T::MATH_THREADS);
    probe_judged().init(T::MATH_WARPS * cluster);
    verdicts_given().init(T::MATH_WARPS);
    probe_votes[0] = failed = surprised = 0;
    last_huge_job = -1;
  }

  // Every math warp calls this once for the job, and may then read last_huge_job if it has waited.
  __device__ void share_peaks(int job, bool huge, bool wait) {
    if (huge) atomicMax(&last_huge_job, job);
    __syncwarp();
    if (wait) {
      asm volatile("bar.sync 1, %0;" ::"n"(T::MATH_THREADS) : "memory");
    } else {
      asm volatile("bar.arrive 1, %0;" ::"n"(T::MATH_THREADS) : "memory");
    }
  }

  // A math warp says what its share of a job still needs.
  __device__ void record(Verdicts& verdicts, Verdict verdict) {
    const unsigned thread = thread_index();
    if (thread % 32 != 0) return;
    verdicts.of_warp[thread / 32] = verdict;
    if (verdict != STANDS) atomicOr(&failed, 1);
  }

  // A math warp has recorded its last verdict, and waits for the others'.
  __device__ void exit_unless_failed() {
    ptx::arrive_as_warp(verdicts_given());
    verdicts_given().wait(0);
    ptx::exit_unless(__any_sync(ALL_LANES, failed));
  }
};

// Where one tile needs the fallback, the next ones mostly do, and their FP16 products would be wasted. So every fourth
// whole tile of a block is a probe: if a quarter of its warps fail or barely pass, or any needs FP64, the next three go
// straight to the fallback.
//
// The math warps and any loading threads each ask, and all of a cluster's come to the same conclusion.
template <class T>
struct Forecast {
  static constexpr unsigned PERIOD = 4, FP64_VOTE = 1 << 16;
  unsigned round;  // how many jobs the block has had before this one

  // After a probe it waits for the verdicts, while the probe's tile is stored.
  __device__ Verdict expected(GuardState<T>& state, const Schedule& schedule) const {
    if (!schedule.forecasts || schedule.index_in(round) >= schedule.whole_tiles || round % PERIOD == 0) return STANDS;
    state.probe_judged().wait(parity());
    const unsigned votes = state.probe_votes[parity()];
    return votes >= FP64_VOTE ? NEEDS_FP64 : 4 * votes >= T::MATH_WARPS * schedule.cluster ? NEEDS_TF32 : STANDS;
  }

  // A math warp tells every block of the cluster, unless no whole tile follows.
  template <class Isa>
  __device__ void report(GuardState<T>& state, const Schedule& schedule, Verdict verdict) const {
    if (!schedule.forecasts || round % PERIOD != 0 || schedule.index_in(round + 1) >= schedule.whole_tiles) return;
    if (thread_index() == 0) state.probe_votes[parity() ^ 1] = 0;
    __syncwarp();
    const int rank = thread_index() % 32;
    if (rank >= schedule.cluster) return;
    if (verdict != STANDS) Isa::add_at(state.probe_votes[parity()], verdict == NEEDS_FP64 ? FP64_VOTE : 1, rank);
    Isa::arrive_at(state.probe_judged(), rank);
  }

  __device__ unsigned parity() const { return round / PERIOD % 2; }
};

// Calls recompute(index, whether in FP64) until every job stands. The math warps and B's loader go through this in
// step: the former arrive at `verdicts_given` before it, and at the end of each call.
template <bool WHOLE_WARP, class T, class Recompute>
__device__ inline void for_each_failure(GuardState<T>& state, const Problem& p, const Schedule& schedule,
                                        Recompute recompute) {
  // The vote tells the compiler that a warp stays together.
  const auto agreed = [](bool x) -> bool { return WHOLE_WARP ? __any_sync(ALL_LANES, x) : x; };
  uint32_t parity = 0;
  state.verdicts_given().wait(parity);
  if (!agreed(state.failed)) return;
#pragma unroll 1
  for (int index = schedule.first_job(); index < schedule.jobs();) {
    uint32_t all = 0;
#pragma unroll
    for (int i = 0; i < T::MATH_WARPS / 4; ++i)
      all |= __ldcg(reinterpret_cast<uint32_t*>(&p.verdicts_of(schedule, index)) + i);
    if (!agreed(all)) {
      index += schedule.job_step();
    } else {
      recompute(index, agreed(all & 0x01010101 * NEEDS_FP64 | state.surprised));
      state.verdicts_given().wait(parity ^= 1);
    }
  }
}

}  // namespace k9
