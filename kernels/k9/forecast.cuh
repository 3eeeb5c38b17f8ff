// Where one tile needs the fallback, the next ones mostly do, and their FP16 products would be wasted. So every fourth
// whole tile of a block is a probe: if most of its warps fail, the next three go straight to the fallback.
#pragma once

#include "schedule.cuh"
#include "shared.cuh"

namespace k9 {

// The math warps and the two loading threads each keep one, and all of a cluster's come to the same conclusion.
template <class T>
struct Forecast {
  static constexpr unsigned PERIOD = 4, FP64_VOTE = 1 << 16;
  unsigned tiles = 0, votes_seen = 0;
  Verdict expected = STANDS;

  // Called once for each job, in order. After a probe it waits for the verdicts, while the probe's tile is stored.
  __device__ Verdict next(Shared<T>& shared, const Schedule& schedule, int index) {
    if (!schedule.forecasts || index < schedule.cut_tiles * schedule.slices) return STANDS;
    if (tiles % PERIOD == 0) expected = STANDS;
    if (tiles % PERIOD == 1) {
      shared.probe_judged.wait(tiles / PERIOD % 2);
      const unsigned votes = shared.probe_votes - votes_seen;
      votes_seen += votes;
      if (2 * (votes % FP64_VOTE) > T::MATH_WARPS * schedule.cluster)
        expected = votes >= FP64_VOTE ? NEEDS_FP64 : NEEDS_TF32;
    }
    ++tiles;
    return expected;
  }

  // A math warp tells every block of the cluster, unless no job follows.
  __device__ void report(Shared<T>& shared, const Schedule& schedule, int index, Verdict verdict) const {
    const int rank = threadIdx.x % 32;
    if (tiles % PERIOD != 1 || index + schedule.job_step() >= schedule.jobs() || rank >= schedule.cluster) return;
    if (verdict != STANDS) ptx::add_at(shared.probe_votes, verdict == NEEDS_FP64 ? 1 + FP64_VOTE : 1, rank);
    ptx::arrive_at(shared.probe_judged.handle(), rank);
  }
};

}  // namespace k9
