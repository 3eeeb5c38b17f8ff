// Shared memory, and the warps that fill it: A's halves and B's floats each pass through a ring of slots.
#pragma once

#include "b_layout.cuh"
#include "ptx.cuh"
#include "schedule.cuh"

namespace k9 {

constexpr int B_WARPS = 2;  // of the loading warpgroup; its next warp loads A

template <int SLOTS>
struct Ring {
  tma::Barrier full[SLOTS], empty[SLOTS];

  __device__ void init(int writers, int readers) {
    for (int slot = 0; slot < SLOTS; ++slot) full[slot].init(writers), empty[slot].init(readers);
  }
};

template <int SLOTS>
struct Cursor {
  int slot = 0;
  uint32_t lap = 0;  // its parity

  __device__ void advance() {
    if (++slot == SLOTS) slot = 0, lap ^= 1;
  }
};

template <class T>
struct Shared {
  using Chunk = ChunkOfB<T::TRANSPOSED>;
  __half a[T::A_SLOTS][2][T::PART * BK];  // high, low
  float b[T::B_SLOTS][Chunk::LINES * Chunk::PITCH];
  Ring<T::A_SLOTS> a_ring;
  Ring<T::B_SLOTS> b_ring;
  static_assert(sizeof a[0][0] % 1024 == 0 && sizeof b[0] % 1024 == 0, "TMA's swizzle repeats every 1024 bytes");
  static_assert(sizeof a + sizeof b + sizeof a_ring + sizeof b_ring <= 227 * 1024);
};

// One thread. In a cluster, one block fetches the high halves for both and the other the low halves.
template <class T>
__device__ inline void load_a(Shared<T>& shared, const CUtensorMap& map, const Schedule& schedule) {
  Cursor<T::A_SLOTS> at;
  ptx::await_previous_kernel();
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T::BM>(index);
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
      for (int part = 0; part < T::PARTS; ++part, at.advance()) {
        const int row = job.row + part * T::PART, rank = schedule.rank();
        tma::Barrier& full = shared.a_ring.full[at.slot];
        shared.a_ring.empty[at.slot].wait(at.lap ^ 1);
        full.arrive_expecting(sizeof shared.a[0]);
        if (schedule.cluster == 2) {
          ptx::load_for_pair(shared.a[at.slot][rank], map, row, (2 * chunk + rank) * BK, full);
        } else {
          for (int half = 0; half < 2; ++half)
            tma::load(shared.a[at.slot][half], map, row, (2 * chunk + half) * BK, full);
        }
      }
    }
  }
  // The block must outlive its partner's last arrivals on these barriers.
  for (int slot = 0; slot < T::A_SLOTS; ++slot, at.advance()) shared.a_ring.empty[at.slot].wait(at.lap ^ 1);
}

// Calls fetch(slot's memory, its barrier, first line, first position) for each chunk of B, once a slot is free.
template <class T, class Fetch>
__device__ inline void for_each_b_chunk(Shared<T>& shared, const Schedule& schedule, Fetch fetch) {
  Cursor<T::B_SLOTS> at;
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T::BM>(index);
    for (int k = job.first_chunk * BK; k < job.end_chunk * BK; k += BK, at.advance()) {
      shared.b_ring.empty[at.slot].wait(at.lap ^ 1);
      fetch(shared.b[at.slot], shared.b_ring.full[at.slot], T::TRANSPOSED ? job.column : k,
            T::TRANSPOSED ? k : job.column);
    }
  }
}

// One thread.
template <class T>
__device__ inline void load_b_by_tma(Shared<T>& shared, const CUtensorMap& map, const Schedule& schedule) {
  using Chunk = ChunkOfB<T::TRANSPOSED>;
  for_each_b_chunk(shared, schedule, [&](float* to, tma::Barrier& full, int line, int position) {
    full.arrive_expecting(sizeof(float) * BK * BN);
    for (int x = 0; x < Chunk::LENGTH; x += Chunk::BOX) tma::load(to + x * Chunk::LINES, map, line, position + x, full);
  });
}

// B_WARPS warps, for lines that are not 16-byte aligned. A warp takes every fourth line, since those share a shift.
template <class T>
__device__ inline void load_b_shifted(Shared<T>& shared, const Problem& p, const Schedule& schedule, int warp) {
  using Chunk = ChunkOfB<T::TRANSPOSED>;
  constexpr int QUADS = Chunk::LENGTH / 4, LINE_STEP = 4 * 32 / QUADS;
  const int lane = threadIdx.x % 32, lines = T::TRANSPOSED ? p.n : p.k, length = T::TRANSPOSED ? p.k : p.n;
  for_each_b_chunk(shared, schedule, [&](float* chunk, tma::Barrier& full, int top, int left) {
    const auto copy = [&](int line, int quad, int count) {
      const int position = left + 4 * quad - Chunk::shift_of(p.b, line);
      const int bytes = 4 * max(0, min(4, length - position)), lines_left = lines - top - line;
      const float* from = p.b.at<false>(top + line, position);
      const uint32_t to = tma::shared_address(chunk + line * Chunk::PITCH + 4 * quad);
#pragma unroll 4
      for (int down = 0; down < count * LINE_STEP; down += LINE_STEP, from += LINE_STEP * p.b.ld) {
        ptx::copy_quad(to + sizeof(float) * down * Chunk::PITCH, from, down < lines_left ? bytes : 0);
      }
    };
#pragma unroll 1
    for (int line = warp; line < 4; line += B_WARPS)
      copy(line + lane / QUADS * 4, lane % QUADS, Chunk::LINES / LINE_STEP);
    // What the shift pushes past each line's end.
#pragma unroll 1
    for (int line = 32 * warp; line < Chunk::LINES; line += 32 * B_WARPS) copy(line + lane, QUADS, 1);
    ptx::arrive_after_copies(full);
  });
  ptx::await_copies();
}

}  // namespace k9
