// After its last FP16 job, a block computes again those that the guard would not pass, a part at a time and in a format
// of full range. B comes through its ring as before. A's halves are of no use, so the math warps fetch A themselves.
#pragma once

#include "epilogue.cuh"
#include "forecast.cuh"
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
    const int row = p.a_along_k ? warp : lane % 8, k = p.a_along_k ? lane : warp / 2 * 8 + lane / 8 * 2 + warp % 2;
    from = p.a.at(job.product, top + row, job.first_chunk * BK + k);
    rows = warp < 8 ? p.m - top - row : 0;
    depth = min(job.end_chunk * BK, p.k) - job.first_chunk * BK - k;
    scouted_row = min(p.a_along_k ? lane % 16 * 8 : lane % 8 * 16, min(rows, T::PART) - 1);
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
  __device__ void carry(const Shared<T>& shared, const Problem& p, typename Shared<T>::WideRing& ring) {
    ring.await_emptied();
    if (T::MATH_WARPS == 8 || threadIdx.x < 256) {
      const uint32_t to = shared.a_slot(ring.slot()) + offset;
#pragma unroll
      for (int i = 0; i < COUNT; ++i) Format::store(to + 8 * i * Format::ROW_BYTES, values[i]);
    }
    if constexpr (Format::READ_BY_WGMMA) tma::fence_shared();
    ring.filled().arrive();
    ring.advance();
    fetch(p);
  }
};

// Returns the largest magnitude among this thread's values of B. A is carried one step ahead, which lets the warpgroups
// take turns at the tensor cores.
template <class T, class Format>
__device__ inline float recompute_part(const Shared<T>& shared, const Problem& p, const Job& job, int part,
                                       ReaderOfB<T>& b, typename Shared<T>::WideRing& ring,
                                       typename T::PartSums& sums) {
  CarrierOfA<T, Format> a(p, job, job.row + part * T::PART);
  auto ahead = ring;
  Format format;
  float peak = 0;
  a.fetch(p);
  a.carry(shared, p, ahead);
#pragma unroll 1
  for (int left = job.end_chunk - job.first_chunk; left > 0; --left) {
    const RawB raw = b.read(shared, p);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (half == 0 || left > 1) a.carry(shared, p, ahead);
      if (half == 0) b.release();
      ring.await_filled();
      format.multiply(raw, half, shared.a_slot(ring.slot()));
      ring.emptied().arrive();
      ring.advance();
#pragma unroll
      for (int i = half * STEPS; i < (half + 1) * STEPS; ++i) {
        for (const auto& pairs : raw.pairs) peak = fmaxf(peak, fmaxf(fabsf(pairs[i].x), fabsf(pairs[i].y)));
      }
    }
  }
#pragma unroll
  for (int i = 0; i < T::PART / 2; ++i) sums[i] = format.result(i);
  return peak;
}

// Every warp computes, but only those that asked for it deliver: the others have done so already. A job that came by
// forecast may turn out too large for TF32, which every part of it then finds. It and the rest then take FP64.
template <class T>
__device__ inline void recompute_job(Shared<T>& shared, const Problem& p, const Schedule& schedule, int index,
                                     bool in_fp64, ReaderOfB<T>& b, typename Shared<T>::WideRing& ring) {
#pragma unroll 1
  for (int part = 0; part < T::PARTS; ++part) {
    const Job job = schedule.job<T>(index);
    typename T::PartSums sums;
    bool too_large = false;
    if (in_fp64) {
      recompute_part<T, Doubles<T::PART>>(shared, p, job, part, b, ring, sums);
    } else {
      too_large = exceeds_tf32<T>(p, job, recompute_part<T, Tf32Halves<T::PART>>(shared, p, job, part, b, ring, sums));
    }
    Verdicts& verdicts = schedule.verdicts(p, opaque(index));
    if (__all_sync(ALL_LANES, verdicts.of_warp[thread_index() / 32] == STANDS)) continue;
    if (!too_large) {
      if (part == T::PARTS - 1) shared.record(verdicts, STANDS);
      deliver_part<T>(p, job, part, schedule.slices, sums);
    } else if (thread_index() % 32 == 0) {
      atomicOr(&shared.surprised, 1);
    }
  }
  ptx::arrive_as_warp(shared.verdicts_given.handle());
}

template <class T>
__device__ inline void recompute_failures(Shared<T>& shared, const Problem& p, const Schedule& schedule,
                                          ReaderOfB<T>& b) {
  auto ring = shared.wide_ring();
  for_each_failure<true>(shared, p, schedule,
                         [&](int index, bool in_fp64) { recompute_job(shared, p, schedule, index, in_fp64, b, ring); });
}

}  // namespace k9
