// Shared memory, and the two threads that fill it: A's halves and B's floats each pass through a ring of slots.
#pragma once

#include "b_layout.cuh"
#include "dependent_launch.cuh"
#include "ptx.cuh"
#include "schedule.cuh"

namespace k9 {

struct Maps {
  CUtensorMap a, b[4];  // an aligned B needs only the first
};

template <int SLOTS>
struct Ring {
  tma::Barrier full[SLOTS], empty[SLOTS];

  __device__ void init(int readers) {
    for (int slot = 0; slot < SLOTS; ++slot) full[slot].init(1), empty[slot].init(readers);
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
  using ASlot = __half[2][T::PART * BK];  // high, low
  using BSlot = float[4 * ChunkOfB<T>::QUARTER];
  static constexpr int A_SLOTS = (226 * 1024 - T::B_SLOTS * sizeof(BSlot)) / sizeof(ASlot);
  static_assert(A_SLOTS > T::PARTS);
  static_assert(sizeof(ASlot) % 2048 == 0 && sizeof(BSlot) % 1024 == 0, "TMA's swizzle repeats every 1024 bytes");

  ASlot a[A_SLOTS];
  BSlot b[T::B_SLOTS];
  Ring<A_SLOTS> a_ring;
  Ring<T::B_SLOTS> b_ring;
};

// One thread. In a cluster, one block fetches the high halves for both and the other the low halves.
template <class T>
__device__ inline void load_a(Shared<T>& shared, const CUtensorMap& map, const Schedule& schedule) {
  Cursor<Shared<T>::A_SLOTS> at;
  dependent::wait();
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
#pragma unroll 1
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
  for (int slot = 0; slot < Shared<T>::A_SLOTS; ++slot, at.advance()) shared.a_ring.empty[at.slot].wait(at.lap ^ 1);
}

// One thread.
template <class T>
__device__ inline void load_b(Shared<T>& shared, const Maps& maps, const Problem& p, const Schedule& schedule) {
  using Chunk = ChunkOfB<T>;
  Cursor<T::B_SLOTS> at;
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
#pragma unroll 1
    for (int k = job.first_chunk * BK; k < job.end_chunk * BK; k += BK, at.advance()) {
      const int line = T::TRANSPOSED ? job.column : k, position = T::TRANSPOSED ? k : job.column;
      float* const to = shared.b[at.slot];
      tma::Barrier& full = shared.b_ring.full[at.slot];
      shared.b_ring.empty[at.slot].wait(at.lap ^ 1);
      if (p.b_aligned) {
        full.arrive_expecting(sizeof(float) * BK * T::BN);
#pragma unroll 1
        for (int x = 0; x < Chunk::LENGTH; x += Chunk::BOX)
          tma::load(to + x * Chunk::LINES, maps.b[0], line, position + x, full);
      } else {
        full.arrive_expecting(sizeof shared.b[0]);
#pragma unroll 1
        for (int i = 0; i < 4; ++i) {
          // A quarter with no lines at all has a stand-in map of one line. Past that, it reads as zeros.
          const bool absent = i >= (T::TRANSPOSED ? p.n : p.k);
          tma::load(to + i * Chunk::QUARTER, maps.b[i], line / 4 + absent, position, full);
        }
      }
    }
  }
}

// The host's side of the same: what load_a and load_b are to fetch.
template <class T>
inline cudaError_t describe_loads(Maps& maps, const Problem& p) {
  using Chunk = ChunkOfB<T>;
  const int64_t halves = int64_t{2} * ceil_div(p.k, BK) * BK;
  const int lines = T::TRANSPOSED ? p.n : p.k, length = T::TRANSPOSED ? p.k : p.n;
  cudaError_t error = tma::describe(maps.a, reinterpret_cast<const __half*>(p.a_halves), p.m, halves, halves, T::PART,
                                    BK, CU_TENSOR_MAP_SWIZZLE_128B);
  if (error == cudaSuccess && p.b_aligned) {
    return tma::describe(maps.b[0], p.b.data, lines, length, p.b.ld, Chunk::LINES, Chunk::BOX,
                         CU_TENSOR_MAP_SWIZZLE_128B);
  }
  for (int i = 0; i < 4 && error == cudaSuccess; ++i) {
    const int first = i < lines ? i : 0, shift = Chunk::shift_of(p.b, first);
    error = tma::describe(maps.b[i], p.b.data + first * p.b.ld - shift, ceil_div(lines - first, 4), shift + length,
                          4 * p.b.ld, Chunk::LINES / 4, Chunk::PITCH);
  }
  return error;
}

}  // namespace k9
