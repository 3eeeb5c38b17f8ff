// After its last FP16 job, a block computes again those that the guard would not pass, a part at a time and in a format
// of full range. B comes as it did before. A's halves are of no use, so the math warps fetch A themselves.
#pragma once

#include "../epilogue.cuh"
#include "verdicts.cuh"
#include "wide_formats.cuh"

namespace k9 {

// The first eight warps carry a part of A from global memory to a slot, WIDE_K at a time. A thread takes one k of every
// eighth row. In either layout a warp reads whole sectors.
template <class T, class Format>
struct CarrierOfA {
  static constexpr int COUNT = T::PART / 8;
  const float* from;
  int rows, depth;  // left from this thread's first element
  int scouted_row;  // between them, a warp's lanes prefetch all its lines of a later step
  uint32_t offset;
  float values[COUNT];

  __device__ CarrierOfA(const Problem& p, const Job& job, int top) {
    const int thread = pinned(threadIdx.x), warp = thread / 32, lane = thread % 32;
    const int row = p.a.along_k ? warp : lane % 8, k = p.a.along_k ? lane : warp / 2 * 8 + lane / 8 * 2 + warp % 2;
    from = p.a.at(job.product, top + row, job.first_chunk * BK + k);
    rows = warp < 8 ? p.m - top - row : 0;
    depth = min(job.end_chunk * BK, p.k) - job.first_chunk * BK - k;
    scouted_row = min(p.a.along_k ? lane % 16 * 8 : lane % 8 * 16, min(rows, T::PART) - 1);
    offset = Format::offset(row, k);
  }

  // Not __ldg: ptxas would start those loads before carry()'s fence, which would then wait for them.
  __device__ void fetch(const Problem& p) {
    const int present = depth > 0 ? rows : 0;
    const auto load_all = [&](auto is_present) {
      const float* next = from;
#pragma unroll
      for (int i = 0; i < COUNT; ++i, next = opaque(next + 8 * p.a.row_step))
        values[i] = ptx::load_if(is_present(i), next);
    };
    if (__all_sync(ALL_LANES, 8 * (COUNT - 1) < present)) {
      load_all([](int) { return true; });
    } else {
      load_all([&](int i) { return 8 * i < present; });
    }
    constexpr int AHEAD = 4 * WIDE_K;
    if (depth > AHEAD && rows > 0) ptx::prefetch_into_l2(from + scouted_row * p.a.row_step + AHEAD * p.a.column_step);
    from += WIDE_K * p.a.column_step, depth -= WIDE_K;
  }

  // Hands over what was fetched, and fetches the next.
  template <class Main>
  __device__ void carry(const Main& main, const Problem& p, typename GuardState<T>::WideRing& ring) {
    ring.await_emptied();
    if (T::MATH_WARPS == 8 || threadIdx.x < 256) {
      const uint32_t to = main.a_slot(ring.slot()) + offset;
#pragma unroll
      for (int i = 0; i < COUNT; ++i) Format::store(to + 8 * i * Format::ROW_BYTES, values[i]);
    }
    if constexpr (Format::TRUNCATES) Main::Isa::publish_operand();
    ring.filled().arrive();
    ring.advance();
    fetch(p);
  }
};

__device__ inline float peak_of(const RawB& raw, int half) {
  float peak = 0;
#pragma unroll
  for (int i = half * STEPS; i < (half + 1) * STEPS; ++i) {
    for (const auto& pairs : raw.pairs) peak = fmaxf(peak, fmaxf(fabsf(pairs[i].x), fabsf(pairs[i].y)));
  }
  return peak;
}

// The fallback makes do with one sample for a warp's columns.
__device__ inline bool sample_unless_empty(const RawB& raw, ColumnNotes* notes) {
  if (__all_sync(ALL_LANES, fmaxf(peak_of(raw, 0), peak_of(raw, 1)) == 0)) return false;
  ColumnRange range{};
  bool unused;
  sample_columns(split_b(raw, scales_of(raw, range, unused), unused), 0, false, notes);
  return true;
}

// Returns whether one of this thread's values of B is too large for the format. A is carried one step ahead, so that
// some warps can multiply while others carry.
template <class T, class Format, class Main>
__device__ inline bool recompute_part(Main& main, const Problem& p, const Job& job, int part,
                                      typename GuardState<T>::WideRing& ring, typename T::PartSums& sums) {
  ColumnNotes* const notes = main.guard().notes;
  clear_notes(notes);
  CarrierOfA<T, Format> a(p, job, job.row + part * T::PART);
  auto ahead = ring;
  Format format;
  bool unsampled = Format::TRUNCATES, too_large = false;
  main.start_b(p, job);
  a.fetch(p);
  a.carry(main, p, ahead);
#pragma unroll 1
  for (int left = job.end_chunk - job.first_chunk; left > 0; --left) {
    const int chunk = job.end_chunk - left;
    if (__any_sync(ALL_LANES, unsampled)) unsampled = !sample_unless_empty(main.read_b(p, chunk), notes);
    const RawB raw = main.read_b(p, chunk);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (half == 0 || left > 1) a.carry(main, p, ahead);
      if (half == 0) main.release_b(p, job, chunk);
      ring.await_filled();
      format.multiply(raw, half, main.a_slot(ring.slot()));
      ring.emptied().arrive();
      ring.advance();
      too_large |= peak_of(raw, half) >= TF32_PEAK_LIMIT;
    }
  }
#pragma unroll
  for (int i = 0; i < T::PART / 2; ++i) sums[i] = format.result(i);
  return Format::TRUNCATES && too_large;
}

// Every warp computes, but only those that asked for it deliver: the others have done so already. A job that came by
// forecast may turn out too large for TF32, which every part of it then finds. It and the rest then take FP64.
template <class T, class Main>
__device__ inline void recompute_job(Main& main, const Problem& p, const Schedule& schedule, int index, bool in_fp64,
                                     typename GuardState<T>::WideRing& ring) {
  using Isa = typename Main::Isa;
  GuardState<T>& state = main.guard();
#pragma unroll 1
  for (int part = 0; part < T::PARTS; ++part) {
    typename T::PartSums sums;
    const bool b_too_large =
        in_fp64 ? recompute_part<T, Doubles<Isa, T::PART>>(main, p, schedule.job<T>(index), part, ring, sums)
                : recompute_part<T, Tf32Halves<Isa, T::PART>>(main, p, schedule.job<T>(index), part, ring, sums);
    const Job job = schedule.job<T>(opaque(index));  // anew, since the loops have no registers to keep it in
    const bool too_large = !in_fp64 && exceeds_tf32<T>(p, job, b_too_large ? INFINITY : 0);
    if (!in_fp64) {
      const GiveBack give_back(rates_in_tf32(p.shortfall), state.notes);
      const uint32_t* const traits = GiveBack::traits_from(p, p.split.first_record(job) + job.row + part * T::PART);
#pragma unroll
      for (int i = 0; i < T::PART / 8; ++i) give_back.to_square(sums + 4 * i, traits[32 * i]);
    }
    Verdicts& verdicts = p.verdicts_of(schedule, opaque(index));
    if (__all_sync(ALL_LANES, verdicts.of_warp[thread_index() / 32] == STANDS)) continue;
    if (!too_large) {
      if (part == T::PARTS - 1) state.record(verdicts, STANDS);
      deliver_part<T>(p, job, part, schedule, sums);
    } else if (thread_index() % 32 == 0) {
      atomicOr(&state.surprised, 1);
    }
  }
  ptx::arrive_as_warp(state.verdicts_given());
}

template <class T, class Main>
__device__ inline void recompute_failures(Main& main, const Problem& p, const Schedule& schedule) {
  auto ring = main.guard().wide_ring();
  for_each_failure<true>(main.guard(), p, schedule,
                         [&](int index, bool in_fp64) { recompute_job<T>(main, p, schedule, index, in_fp64, ring); });
}

}  // namespace k9
