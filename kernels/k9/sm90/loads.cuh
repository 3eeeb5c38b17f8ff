// Hopper's loads: two threads fill rings of slots in shared memory by TMA, one with A's halves and one with B's floats.
#pragma once

#include <algorithm>
#include <type_traits>

#include "../product.cuh"
#include "ptx.cuh"

namespace k9::sm90 {

// A chunk is made of lines that are contiguous in global memory: B's columns if it lies along K, and else its rows.
// Aligned lines come cut into boxes, whose 16-byte pieces are swizzled against bank conflicts.
//
// TMA cannot address unaligned lines as one matrix, but it can as four, each of every fourth line and each starting at
// the 16-byte boundary before its first. So a line arrives shifted by up to three floats. The rest of the pitch is
// against bank conflicts.
template <int BN>
struct ChunkOfB {
  static constexpr int BOX = 32;
  bool along_k;

  __host__ __device__ constexpr int lines() const { return along_k ? BN : BK; }
  __host__ __device__ constexpr int length() const { return along_k ? BK : BN; }
  __host__ __device__ constexpr int pitch() const { return along_k ? BK + 8 : BN + 16; }
  __host__ __device__ constexpr int quarter() const { return lines() / 4 * pitch(); }
};

__host__ __device__ inline int64_t line_step(const Problem& p) { return p.b.along_k ? p.b.column_step : p.b.row_step; }

__host__ __device__ inline int shift_of(const Problem& p, int line) {
  return (unsigned(reinterpret_cast<uintptr_t>(p.b.data)) / 4 + line * unsigned(line_step(p))) % 4;
}

// Every layout has a thread read two lines, so two offsets are all that it keeps between chunks.
template <int BN>
struct ShareOfB {
  using Chunk = ChunkOfB<BN>;
  uint32_t offsets;  // in bytes, 16 bits each

  __device__ explicit ShareOfB(const Problem& p) : offsets(0) {
    const Chunk chunk{p.b.along_k};
    const int column = Outputs::column_in_tile(), k = threadIdx.x % 4 * 2, position = chunk.along_k ? k : column;
    for (int j = 0; j < 2; ++j) {
      const int line = (chunk.along_k ? column : k) + j;
      const int offset =
          p.b.aligned
              ? (position / Chunk::BOX * chunk.lines() + line) * Chunk::BOX + (position % Chunk::BOX ^ line % 8 * 4)
              : line % 4 * chunk.quarter() + line / 4 * chunk.pitch() + shift_of(p, line) + position;
      offsets |= 4 * offset << 16 * j;
    }
    offsets = pinned(offsets);
  }

  __device__ RawB read(const Problem& p, uint32_t slot) const {
    const uint32_t both = opaque(offsets), lines[2] = {slot + (both & 0xffff), slot + (both >> 16)};
    const auto single = [&](int j, int floats) { return ptx::shared_float(lines[j] + 4 * floats); };
    const auto pair = [](uint32_t address, int floats) { return ptx::shared_float2(address + 4 * floats); };
    if (p.b.aligned) {
      if (!p.b.along_k) return RawB::from_rows([&](int j, int i) { return pair(lines[j], 8 * i * Chunk::BOX); });
      return RawB::from_columns([&](int j, int i) { return pair(lines[j] ^ i % 4 * 32, i / 4 * BN * Chunk::BOX); });
    }
    constexpr int PITCH = Chunk{false}.pitch();
    if (p.b.along_k)
      return RawB::from_columns([&](int j, int i) { return float2{single(j, 8 * i), single(j, 8 * i + 1)}; });
    return RawB::from_rows(
        [&](int j, int i) { return float2{single(j, 2 * i * PITCH), single(j, 2 * i * PITCH + 1)}; });
  }
};

template <class T>
struct Shared {
  static constexpr int A_HALF_BYTES = T::PART * BK * sizeof(__half), A_SLOT_BYTES = 2 * A_HALF_BYTES;  // high, low
  static constexpr int B_SLOT_BYTES =
      4 * sizeof(float) * std::max(ChunkOfB<T::BN>{true}.quarter(), ChunkOfB<T::BN>{false}.quarter());
  static constexpr int FOR_SLOTS = 227 * 1024 - sizeof(GuardState<T>) - 384;
  static constexpr int A_SLOTS = (FOR_SLOTS - T::B_SLOTS * B_SLOT_BYTES) / A_SLOT_BYTES;
  static_assert(A_SLOTS > T::PARTS && A_SLOTS >= GuardState<T>::WIDE_SLOTS && B_SLOT_BYTES <= 1 << 16);
  static_assert(A_SLOT_BYTES % 2048 == 0 && B_SLOT_BYTES % 1024 == 0, "TMA's swizzle repeats every 1024 bytes");

  using ARing = SlotRing<A_SLOTS, sizeof(BarrierPair)>;
  using BRing = SlotRing<T::B_SLOTS, sizeof(BarrierPair)>;

  char a[A_SLOTS][A_SLOT_BYTES], b[T::B_SLOTS][B_SLOT_BYTES];
  GuardState<T> guard;
  BarrierPair a_barriers[A_SLOTS], b_barriers[T::B_SLOTS];

  __device__ ARing a_ring() const { return ARing(async_copy::shared_address(a_barriers)); }
  __device__ BRing b_ring() const { return BRing(async_copy::shared_address(b_barriers)); }
  __device__ uint32_t a_slot(int slot) const { return async_copy::shared_address(a) + slot * A_SLOT_BYTES; }
  __device__ uint32_t b_slot(int slot) const { return async_copy::shared_address(b) + slot * B_SLOT_BYTES; }

  __device__ void init(int cluster) {
    a_ring().init(1, T::MATH_WARPS * cluster);
    b_ring().init(1, T::MATH_WARPS);
    guard.init(cluster);
    ptx::publish_barriers();
  }
};

struct Maps {
  CUtensorMap a, b[4];  // an aligned B needs only the first
};

// In a cluster, one block fetches the high halves for both and the other the low halves.
template <class T>
__device__ inline void load_a(Shared<T>& shared, const CUtensorMap& map, const Problem& p, const Schedule& schedule) {
  constexpr int HALF_BYTES = Shared<T>::A_HALF_BYTES;
  auto ring = shared.a_ring();
  ptx::prefetch(map);
  for (unsigned round = 0; schedule.index_in(round) < schedule.jobs(); ++round) {
    const Job job = schedule.job<T>(schedule.index_in(round));
    if (Forecast<T>{round}.expected(shared.guard, schedule) != STANDS) continue;
    const int matrix = p.split.product_of(job.product), rank = schedule.rank();
    dependent::wait();
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
#pragma unroll 1
      for (int row = job.row; row < job.row + T::BM; row += T::PART, ring.advance()) {
        const uint32_t to = shared.a_slot(ring.slot());
        ring.await_emptied();
        ring.filled().arrive_expecting(2 * HALF_BYTES);
        if (schedule.cluster == 2) {
          ptx::load_box_for_pair(to + rank * HALF_BYTES, map, matrix, row, (2 * chunk + rank) * BK, ring.filled());
        } else {
          for (int half = 0; half < 2; ++half)
            ptx::load_box(to + half * HALF_BYTES, map, matrix, row, (2 * chunk + half) * BK, ring.filled());
        }
      }
    }
    prefetch_records<T>(p, job, 0, 1);
  }
  // The block must outlive its partner's last arrivals on these barriers.
  for (int slot = 0; slot < Shared<T>::A_SLOTS; ++slot, ring.advance()) ring.await_emptied();
}

template <class T>
__device__ inline void load_b_of(const Job& job, Shared<T>& shared, typename Shared<T>::BRing& ring, const Maps& maps,
                                 const Problem& p) {
  const ChunkOfB<T::BN> chunk{p.b.along_k};
  const int matrix = p.b.product_step ? job.product : 0;
#pragma unroll 1
  for (int k = job.first_chunk * BK; k < job.end_chunk * BK; k += BK, ring.advance()) {
    const int line = chunk.along_k ? job.column : k, position = chunk.along_k ? k : job.column;
    const uint32_t to = shared.b_slot(ring.slot());
    ring.await_emptied();
    if (p.b.aligned) {
      ring.filled().arrive_expecting(sizeof(float) * BK * T::BN);
#pragma unroll 1
      for (int x = 0; x < chunk.length(); x += chunk.BOX)
        ptx::load_box(to + sizeof(float) * x * chunk.lines(), maps.b[0], matrix, line, position + x, ring.filled());
    } else {
      ring.filled().arrive_expecting(4 * sizeof(float) * chunk.quarter());
#pragma unroll 1
      for (int i = 0; i < 4; ++i) {
        // A quarter with no lines at all has a stand-in map of one line. Past that, it reads as zeros.
        const bool absent = i >= (chunk.along_k ? p.n : p.k);
        ptx::load_box(to + sizeof(float) * i * chunk.quarter(), maps.b[i], matrix, line / 4 + absent, position,
                      ring.filled());
      }
    }
  }
}

// B for the FP16 products, and then again for each part of the jobs that take the fallback.
template <class T>
__device__ inline void load_b(Shared<T>& shared, const Maps& maps, const Problem& p, const Schedule& schedule) {
  auto ring = shared.b_ring();
  for (unsigned round = 0; schedule.index_in(round) < schedule.jobs(); ++round) {
    const Job job = schedule.job<T>(schedule.index_in(round));
    if (Forecast<T>{round}.expected(shared.guard, schedule) == STANDS) load_b_of(job, shared, ring, maps, p);
  }
  for_each_failure<false>(shared.guard, p, schedule, [&](int index, bool) {
#pragma unroll 1
    for (int part = 0; part < T::PARTS; ++part) load_b_of(schedule.job<T>(index), shared, ring, maps, p);
  });
}

// The driver's encoder, found through the runtime so that nothing links libcuda. Null without a driver.
inline decltype(&cuTensorMapEncodeTiled) encoder() {
  static void* const found = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return function;
  }();
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found);
}

// `count` matrices that lie `stride` elements apart, which must come to a multiple of 16 bytes.
struct Stack {
  int64_t count, stride;
};

// Describes row-major matrices that are copied in boxes of box_rows × box_cols (each at most 256). What a box covers
// outside the matrix reads as zero. With a swizzle, a box's row must fit its span.
template <class T>
inline cudaError_t describe(CUtensorMap& map, const T* data, int64_t rows, int64_t cols, int64_t ld, int box_rows,
                            int box_cols, CUtensorMapSwizzle swizzle, Stack stack) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, __half>);
  const auto encode = encoder();
  if (encode == nullptr) return cudaErrorNotSupported;
  const auto type = std::is_same_v<T, float> ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  const cuuint64_t size[] = {cuuint64_t(cols), cuuint64_t(rows), cuuint64_t(stack.count)};
  const cuuint64_t bytes[] = {ld * sizeof(T), (stack.count > 1 ? stack.stride : ld) * sizeof(T)};
  const cuuint32_t box[] = {cuuint32_t(box_cols), cuuint32_t(box_rows), 1}, step[] = {1, 1, 1};
  const CUresult result =
      encode(&map, type, 3, const_cast<T*>(data), size, bytes, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

// What load_a and load_b are to fetch.
template <class T>
inline cudaError_t describe_loads(Maps& maps, const Problem& p, int products) {
  const ChunkOfB<T::BN> chunk{p.b.along_k};
  const int64_t halves = int64_t{2} * ceil_div(p.k, BK) * BK, ld = line_step(p);
  const int lines = chunk.along_k ? p.n : p.k, length = chunk.along_k ? p.k : p.n;
  const Stack stack{p.b.product_step ? products : 1, p.b.product_step};
  cudaError_t error = describe(maps.a, reinterpret_cast<const __half*>(p.split.halves), p.m, halves, halves, T::PART,
                               BK, CU_TENSOR_MAP_SWIZZLE_128B, {p.split.products, p.m * halves});
  if (error == cudaSuccess && p.b.aligned) {
    return describe(maps.b[0], p.b.data, lines, length, ld, chunk.lines(), chunk.BOX, CU_TENSOR_MAP_SWIZZLE_128B,
                    stack);
  }
  for (int i = 0; i < 4 && error == cudaSuccess; ++i) {
    const int first = i < lines ? i : 0, shift = shift_of(p, first);
    error = describe(maps.b[i], p.b.data + first * ld - shift, ceil_div(lines - first, 4), shift + length, 4 * ld,
                     chunk.lines() / 4, chunk.pitch(), CU_TENSOR_MAP_SWIZZLE_NONE, stack);
  }
  return error;
}

}  // namespace k9::sm90
