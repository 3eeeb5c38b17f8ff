// Where one tile needs the fallback, the next ones mostly do, and their FP16 products would be wasted. So every fourth
// whole tile of a block is a probe: if a quarter of its warps fail or barely pass, or any needs FP64, the next three go
// straight to the fallback.
#pragma once

#include "schedule.cuh"
#include "shared.cuh"

namespace k9 {

// The math warps and the two loading threads each keep one, and all of a cluster's come to the same conclusion.
template <class T>
struct Forecast {
  static constexpr unsigned PERIOD = 4, FP64_VOTE = 1 << 16;
  unsigned tiles = 0;

  // Called once for each job, in order. After a probe it waits for the verdicts, while the probe's tile is stored.
  __device__ Verdict next(Shared<T>& shared, const Schedule& schedule, int index) {
    if (!schedule.forecasts || index >= schedule.whole_tiles || tiles++ % PERIOD == 0) return STANDS;
    shared.probe_judged.wait(turn());
    const unsigned votes = shared.probe_votes[turn()];
    return votes >= FP64_VOTE ? NEEDS_FP64 : 4 * votes >= T::MATH_WARPS * schedule.cluster ? NEEDS_TF32 : STANDS;
  }

  // A math warp tells every block of the cluster, unless no whole tile follows.
  __device__ void report(Shared<T>& shared, const Schedule& schedule, int index, Verdict verdict) const {
    if (tiles % PERIOD != 1 || index + schedule.job_step() >= schedule.whole_tiles) return;
    if (thread_index() == 0) shared.probe_votes[turn() ^ 1] = 0;
    __syncwarp();
    const int rank = thread_index() % 32;
    if (rank >= schedule.cluster) return;
    if (verdict != STANDS) ptx::add_at(shared.probe_votes[turn()], verdict == NEEDS_FP64 ? FP64_VOTE : 1, rank);
    ptx::arrive_at(shared.probe_judged.handle(), rank);
  }

  __device__ unsigned turn() const { return (tiles - 1) / PERIOD % 2; }
};

// Calls recompute(index, whether in FP64) until every job stands. The math warps and B's loader go through this in
// step: the former arrive at `verdicts_given` before it, and at the end of each call.
template <bool WHOLE_WARP, class T, class Recompute>
__device__ inline void for_each_failure(Shared<T>& shared, const Problem& p, const Schedule& schedule,
                                        Recompute recompute) {
  // The vote tells the compiler that a warp stays together.
  const auto agreed = [](bool x) -> bool { return WHOLE_WARP ? __any_sync(ALL_LANES, x) : x; };
  uint32_t parity = 0;
  shared.verdicts_given.wait(parity);
  if (!agreed(shared.failed)) return;
#pragma unroll 1
  for (int index = schedule.first_job(); index < schedule.jobs();) {
    uint32_t all = 0;
#pragma unroll
    for (int i = 0; i < T::MATH_WARPS / 4; ++i)
      all |= __ldcg(reinterpret_cast<uint32_t*>(&schedule.verdicts(p, index)) + i);
    if (!agreed(all)) {
      index += schedule.job_step();
    } else {
      recompute(index, agreed(all & 0x01010101 * NEEDS_FP64 | shared.surprised));
      shared.verdicts_given.wait(parity ^= 1);
    }
  }
}

}  // namespace k9
