// A block's shared memory: A's halves and B's floats each pass through a ring of slots.
#pragma once

#include <algorithm>

#include "b_layout.cuh"
#include "ring.cuh"

namespace k9 {

template <class T>
struct Shared {
  static constexpr int A_HALF_BYTES = T::PART * BK * sizeof(__half), A_SLOT_BYTES = 2 * A_HALF_BYTES;  // high, low
  static constexpr int B_SLOT_BYTES =
      4 * sizeof(float) * std::max(ChunkOfB<T::BN>{true}.quarter(), ChunkOfB<T::BN>{false}.quarter());
  static constexpr int FOR_SLOTS = 227 * 1024 - T::BN * sizeof(ColumnClues) - 512;
  static constexpr int A_SLOTS = (FOR_SLOTS - T::B_SLOTS * B_SLOT_BYTES) / A_SLOT_BYTES;
  static constexpr int WIDE_SLOTS = 3;  // of A's slots, for the fallback
  static_assert(A_SLOTS > T::PARTS && A_SLOTS >= WIDE_SLOTS && B_SLOT_BYTES <= 1 << 16);
  static_assert(A_SLOT_BYTES % 2048 == 0 && B_SLOT_BYTES % 1024 == 0, "TMA's swizzle repeats every 1024 bytes");

  using BarrierPair = uint64_t[2];
  using ARing = SlotRing<A_SLOTS, sizeof(BarrierPair)>;
  using BRing = SlotRing<T::B_SLOTS, sizeof(BarrierPair)>;
  using WideRing = SlotRing<WIDE_SLOTS, sizeof(BarrierPair)>;

  char a[A_SLOTS][A_SLOT_BYTES], b[T::B_SLOTS][B_SLOT_BYTES];
  ColumnClues column_clues[T::BN];
  BarrierPair a_barriers[A_SLOTS], b_barriers[T::B_SLOTS], wide_barriers[WIDE_SLOTS];
  tma::Barrier probe_judged, verdicts_given;
  unsigned probe_votes[2];  // probes take turns at these
  int last_huge_job;
  unsigned failed, surprised;  // some job needs the fallback; some job turned out too large for TF32

  __device__ ARing a_ring() const { return ARing(tma::shared_address(a_barriers)); }
  __device__ BRing b_ring() const { return BRing(tma::shared_address(b_barriers)); }
  __device__ WideRing wide_ring() const { return WideRing(tma::shared_address(wide_barriers)); }
  __device__ uint32_t a_slot(int slot) const { return tma::shared_address(a) + slot * A_SLOT_BYTES; }
  __device__ uint32_t b_slot(int slot) const { return tma::shared_address(b) + slot * B_SLOT_BYTES; }

  __device__ void init(int cluster) {
    a_ring().init(1, T::MATH_WARPS * cluster);
    b_ring().init(1, T::MATH_WARPS);
    wide_ring().init(T::MATH_THREADS, T::MATH_THREADS);
    probe_judged.init(T::MATH_WARPS * cluster);
    verdicts_given.init(T::MATH_WARPS);
    probe_votes[0] = failed = surprised = 0;
    last_huge_job = -1;
    tma::publish_barriers();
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
    ptx::arrive_as_warp(verdicts_given.handle());
    verdicts_given.wait(0);
    ptx::exit_unless(__any_sync(ALL_LANES, failed));
  }
};

// A math warp's place in B's ring.
template <class T>
struct ReaderOfB {
  typename Shared<T>::BRing ring;
  ShareOfB<T::BN> share;

  __device__ RawB read(const Shared<T>& shared, const Problem& p) const {
    ring.await_filled();
    return share.read(p, shared.b_slot(ring.slot()));
  }
  __device__ void release() {
    ptx::arrive_as_warp(ring.emptied());
    ring.advance();
  }
};

}  // namespace k9
