// What a block's math warps do with each job, whichever main loop they run: multiply, give back the shortfall, check
// the range, and store. Those jobs that fail the check are computed again at the end.
#pragma once

#include "dependent_launch.cuh"
#include "guard/fallback.cuh"
#include "guard/second_look.cuh"

namespace k9 {

// Brings what finish_sums reads into L1. `threads` share the work.
template <class T>
__device__ inline void prefetch_records(const Problem& p, const Job& job, int thread, int threads) {
  const int64_t first = p.split.first_record(job) + job.row;
#pragma unroll
  for (int row = 2 * thread; row < T::BM; row += 2 * threads) {
    if (row % 4 == 0) ptx::prefetch(p.split.ranges + first + row);
    ptx::prefetch(p.split.traits + first + row);
  }
}

// Turns the warp's sums into A·B over the job's chunks, stores them if EarlyStores serve, and returns those that may
// not be trusted.
template <class T>
__device__ inline Doubts finish_sums(const Problem& p, const Job& job, ColumnRange& range, const ColumnNotes* notes,
                                     typename T::Sums& sums) {
  EarlyStores stores(p, job);
  const GiveBack give_back(p.shortfall, notes);
  RangeCheck guard(p, job, range, notes);
  give_back_to_squares<T>(p, job, notes, sums);
  const int64_t records = p.split.first_record(job);
  const auto* const ranges = reinterpret_cast<const float4*>(p.split.ranges + records + job.outputs().row(0));
  const uint32_t* const traits = GiveBack::traits_from(p, records + job.row);

  // The compiler moves no load ahead of a store, so rows go in groups.
  constexpr int SQUARES = T::BM < 64 ? T::BM / 8 : 8;
#pragma unroll
  for (int first = 0; first < T::BM / 8; first += SQUARES) {
    if (first > 0 && job.row + 8 * first >= p.m) break;
    const auto square = [&](int i) { return sums[(first + i) / (T::PART / 8)] + (first + i) % (T::PART / 8) * 4; };
    RowRange rows[2 * SQUARES];
    uint32_t row_traits[SQUARES];
#pragma unroll
    for (int i = 0; i < SQUARES; ++i) {
      row_traits[i] = traits[32 * (first + i)];
      const float4 two = ranges[4 * (first + i)];
      rows[2 * i] = RowRange{two.x, two.y}, rows[2 * i + 1] = RowRange{two.z, two.w};
    }
#pragma unroll
    for (int i = 0; i < SQUARES; ++i) give_back.to_square(square(i), row_traits[i]);
    guard.check(2 * first, rows, [&](int r, int c) { return square(r / 2)[sum_index(r % 2, c)]; });
#pragma unroll
    for (int r = 0; r < 2 * SQUARES; ++r) {
      float &left = square(r / 2)[sum_index(r % 2, 0)], &right = square(r / 2)[sum_index(r % 2, 1)];
      left *= rows[r].unit, right *= rows[r].unit;
      stores.store_row(p, 2 * first + r, left, right);
    }
  }
  return guard.within_c(p, job);
}

// `Main` is an architecture's main loop. Beside multiply(), it lends the fallback its slots of A, its way to B, and its
// instructions.
template <class T, class Main>
__device__ inline void compute_tiles(Main& main, const Problem& p, const Schedule& schedule) {
  GuardState<T>& state = main.guard();
  bool verdicts_given = false;
  if (schedule.joined_apart) dependent::allow();
  for (unsigned round = 0; schedule.index_in(round) < schedule.jobs(); ++round) {
    const Forecast<T> forecast{round};
    int index = schedule.index_in(round);
    Job job = schedule.job<T>(index);
    if (const Verdict expected = forecast.expected(state, schedule); __any_sync(ALL_LANES, expected != STANDS)) {
      state.record(p.verdicts_of(schedule, index), expected);
      continue;
    }
    typename T::Sums sums = {};
    Columns columns;
    clear_notes(state.notes);
    main.multiply(p, schedule, job, columns, sums);

    if (T::CRAMPED) job = schedule.job<T>(index = schedule.index_in(opaque(round)));
    dependent::wait();
    ColumnRange& range = columns.range;
    const Doubts doubts = finish_sums<T>(p, job, range, state.notes, sums);
    const bool doubtful = __any_sync(ALL_LANES, doubts.any());
    // A long job's warps tell each other of huge columns, so that none spends time on a tile that FP64 will take.
    const bool long_job = schedule.forecasts && job.cut_tile < 0;
    if (long_job) state.share_peaks(index, fmaxf(range.peak[0], range.peak[1]) >= TF32_PEAK_LIMIT, doubtful);
    // A short call mostly ends here, since each jump over the code below can cost it a trip to memory.
    const bool last = index + schedule.job_step() >= schedule.jobs();
    if (T::BM <= 128 && __all_sync(ALL_LANES, last && !doubtful && EarlyStores::serve(p, job))) {
      state.record(p.verdicts_of(schedule, index), STANDS);
      state.exit_unless_failed();
      verdicts_given = true;
    }
    Outcome outcome{STANDS};
    if (doubtful) {
      outcome = second_look<T>(p, job, doubts, range, long_job && state.last_huge_job == index, state.notes, sums);
    }
    const Verdict verdict = outcome.verdict;
    forecast.template report<typename Main::Isa>(state, schedule, outcome.costly ? NEEDS_TF32 : verdict);
    state.record(p.verdicts_of(schedule, index), verdict);
    const bool stored = EarlyStores::serve(p, job) && !outcome.repaired;
    if (__all_sync(ALL_LANES, verdict == STANDS && !stored)) deliver<T>(p, job, schedule, sums);
  }
  if (!verdicts_given) ptx::arrive_as_warp(state.verdicts_given());
  recompute_failures<T>(main, p, schedule);
}

}  // namespace k9
