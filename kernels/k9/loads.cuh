// The two threads that fill shared memory by TMA.
#pragma once

#include "dependent_launch.cuh"
#include "forecast.cuh"

namespace k9 {

struct Maps {
  CUtensorMap a, b[4];  // an aligned B needs only the first
};

// In a cluster, one block fetches the high halves for both and the other the low halves.
template <class T>
__device__ inline void load_a(Shared<T>& shared, const CUtensorMap& map, const Problem& p, const Schedule& schedule) {
  constexpr int HALF_BYTES = Shared<T>::A_HALF_BYTES;
  auto ring = shared.a_ring();
  Forecast<T> forecast;
  ptx::prefetch(map);
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
    if (forecast.next(shared, schedule, index) != STANDS) continue;
    const int matrix = p.a_product(job.product), rank = schedule.rank();
    dependent::wait();
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
#pragma unroll 1
      for (int row = job.row; row < job.row + T::BM; row += T::PART, ring.advance()) {
        const uint32_t to = shared.a_slot(ring.slot());
        ring.await_emptied();
        ring.filled().arrive_expecting(2 * HALF_BYTES);
        if (schedule.cluster == 2) {
          ptx::load_for_pair(to + rank * HALF_BYTES, map, matrix, row, (2 * chunk + rank) * BK, ring.filled());
        } else {
          for (int half = 0; half < 2; ++half)
            tma::load(to + half * HALF_BYTES, map, matrix, row, (2 * chunk + half) * BK, ring.filled());
        }
      }
    }
    // The guard wants these a few chunks from now.
    const RowRange* const ranges = p.row_ranges + p.first_record(job.product) + job.row;
#pragma unroll
    for (int row = 0; row < T::BM; row += 4) ptx::prefetch(ranges + row);
  }
  // The block must outlive its partner's last arrivals on these barriers.
  for (int slot = 0; slot < Shared<T>::A_SLOTS; ++slot, ring.advance()) ring.await_emptied();
}

template <class T>
__device__ inline void load_b_of(const Job& job, Shared<T>& shared, typename Shared<T>::BRing& ring, const Maps& maps,
                                 const Problem& p) {
  const ChunkOfB<T::BN> chunk{p.b_along_k};
  const int matrix = p.b.product_step ? job.product : 0;
#pragma unroll 1
  for (int k = job.first_chunk * BK; k < job.end_chunk * BK; k += BK, ring.advance()) {
    const int line = chunk.along_k ? job.column : k, position = chunk.along_k ? k : job.column;
    const uint32_t to = shared.b_slot(ring.slot());
    ring.await_emptied();
    if (p.b_aligned) {
      ring.filled().arrive_expecting(sizeof(float) * BK * T::BN);
#pragma unroll 1
      for (int x = 0; x < chunk.length(); x += chunk.BOX)
        tma::load(to + sizeof(float) * x * chunk.lines(), maps.b[0], matrix, line, position + x, ring.filled());
    } else {
      ring.filled().arrive_expecting(4 * sizeof(float) * chunk.quarter());
#pragma unroll 1
      for (int i = 0; i < 4; ++i) {
        // A quarter with no lines at all has a stand-in map of one line. Past that, it reads as zeros.
        const bool absent = i >= (chunk.along_k ? p.n : p.k);
        tma::load(to + sizeof(float) * i * chunk.quarter(), maps.b[i], matrix, line / 4 + absent, position,
                  ring.filled());
      }
    }
  }
}

// B for the FP16 products, and then again for each part of the jobs that take the fallback.
template <class T>
__device__ inline void load_b(Shared<T>& shared, const Maps& maps, const Problem& p, const Schedule& schedule) {
  auto ring = shared.b_ring();
  Forecast<T> forecast;
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
    if (forecast.next(shared, schedule, index) == STANDS) load_b_of(job, shared, ring, maps, p);
  }
  for_each_failure<false>(shared, p, schedule, [&](int index, bool) {
#pragma unroll 1
    for (int part = 0; part < T::PARTS; ++part) load_b_of(schedule.job<T>(index), shared, ring, maps, p);
  });
}

// The host's side of the same: what load_a and load_b are to fetch.
template <class T>
inline cudaError_t describe_loads(Maps& maps, const Problem& p, int products) {
  const ChunkOfB<T::BN> chunk{p.b_along_k};
  const int64_t halves = int64_t{2} * ceil_div(p.k, BK) * BK, ld = line_step(p);
  const int lines = chunk.along_k ? p.n : p.k, length = chunk.along_k ? p.k : p.n;
  const tma::Stack stack{p.b.product_step ? products : 1, p.b.product_step};
  cudaError_t error = tma::describe(maps.a, reinterpret_cast<const __half*>(p.a_halves), p.m, halves, halves, T::PART,
                                    BK, CU_TENSOR_MAP_SWIZZLE_128B, {p.a_products, p.m * halves});
  if (error == cudaSuccess && p.b_aligned) {
    return tma::describe(maps.b[0], p.b.data, lines, length, ld, chunk.lines(), chunk.BOX, CU_TENSOR_MAP_SWIZZLE_128B,
                         stack);
  }
  for (int i = 0; i < 4 && error == cudaSuccess; ++i) {
    const int first = i < lines ? i : 0, shift = shift_of(p, first);
    error = tma::describe(maps.b[i], p.b.data + first * ld - shift, ceil_div(lines - first, 4), shift + length, 4 * ld,
                          chunk.lines() / 4, chunk.pitch(), CU_TENSOR_MAP_SWIZZLE_NONE, stack);
  }
  return error;
}

}  // namespace k9
