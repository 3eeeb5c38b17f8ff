// The portable loads: the math warps themselves fill shared memory by cp.async. All share the parts of A, and each warp
// has its own columns of B.
#pragma once

#include "../product.cuh"

namespace k9::sm80 {

// A warp's 16 columns of one chunk, as lines that are contiguous in global memory: columns if B lies along K, and else
// rows. Pieces of 32 bytes are swizzled, so that the four which half a warp reads together share no bank.
struct WarpChunk {
  static constexpr int FLOATS = BK * WARP_COLUMNS, BYTES = sizeof(float) * FLOATS;

  template <bool ALONG_K>
  __device__ static uint32_t offset(int line, int position) {
    const uint32_t plain = sizeof(float) * (line * (ALONG_K ? BK : WARP_COLUMNS) + position);
    return plain ^ line / 2 % 4 * 32;
  }

  // What lies outside B becomes zeros.
  template <bool ALONG_K, int RUN>
  __device__ static void copy(const Problem& p, const Job& job, int chunk, uint32_t to) {
    constexpr int LENGTH = ALONG_K ? BK : WARP_COLUMNS, ACROSS = LENGTH / RUN < 32 ? LENGTH / RUN : 32;
    constexpr int DOWN = 32 / ACROSS, UNROLLED = RUN == 4 ? 8 : 4;
    const int thread = thread_index(), column = job.column + thread / 32 * WARP_COLUMNS, k = chunk * BK;
    const int line = thread % 32 / ACROSS, position = thread % ACROSS * RUN;
    const int lines = (ALONG_K ? p.n - column : p.k - k) - line, length = (ALONG_K ? p.k - k : p.n - column) - position;
    const int64_t step = ALONG_K ? p.b.column_step : p.b.row_step;
    const float* from = p.b.at(job.product, k, column) + line * step + position;
#pragma unroll UNROLLED
    for (int i = 0; i < FLOATS / LENGTH; i += DOWN, from = opaque(from + DOWN * step)) {
#pragma unroll
      for (int x = 0; x < LENGTH; x += ACROSS * RUN) {
        async_copy::copy<RUN>(to + offset<ALONG_K>(line + i, position + x), from + x, i < lines && x < length);
      }
    }
  }

  __device__ static void fetch(const Problem& p, const Job& job, int chunk, uint32_t to) {
    if (chunk >= job.end_chunk) return;
    if (p.b.aligned) return p.b.along_k ? copy<true, 4>(p, job, chunk, to) : copy<false, 4>(p, job, chunk, to);
    return p.b.along_k ? copy<true, 1>(p, job, chunk, to) : copy<false, 1>(p, job, chunk, to);
  }

  __device__ static RawB read(const Problem& p, uint32_t from) {
    const int lane = thread_index() % 32, column = lane / 4 * 2, k = lane % 4 * 2;
    if (p.b.along_k) {
      const uint32_t own = from + offset<true>(column, k);
      return RawB::from_columns(
          [&](int j, int i) { return ptx::shared_float2((own ^ i % 4 * 32) + 4 * (j * BK + i / 4 * 32)); });
    }
    const uint32_t own[2] = {from + offset<false>(k, column), from + offset<false>(k + 1, column)};
    return RawB::from_rows([&](int j, int i) { return ptx::shared_float2(own[j] + 4 * 8 * i * WARP_COLUMNS); });
  }
};

constexpr int ROW_BYTES = BK * sizeof(__half);

template <class T>
struct Shared {
  // As on Hopper, a slot has the part's high rows and then its low ones, each of 128 bytes and swizzled.
  static constexpr int A_SLOTS = GuardState<T>::WIDE_SLOTS, A_SLOT_BYTES = 2 * T::PART * ROW_BYTES;

  char a[A_SLOTS][A_SLOT_BYTES], b[T::B_SLOTS][T::MATH_WARPS][WarpChunk::BYTES];
  GuardState<T> guard;

  __device__ uint32_t a_slot(int slot) const { return async_copy::shared_address(a) + slot * A_SLOT_BYTES; }
  __device__ uint32_t b_slot(int chunk) const {
    return async_copy::shared_address(b) +
           (chunk % unsigned(T::B_SLOTS) * T::MATH_WARPS + thread_index() / 32) * WarpChunk::BYTES;
  }
};

// A thread's share in copying a job's parts of A, one after another: the same 16 bytes of every sixteenth row.
template <class T>
struct CopierOfA {
  static constexpr int DOWN = T::MATH_THREADS / 16;
  const float* from;  // in the job's first row
  uint32_t offset;
  int rows, chunk, part = 0;

  __device__ static uint32_t offset_in_slot(unsigned thread) {
    const unsigned row = thread / 16, piece = thread % 16;
    return piece / 8 * T::PART * ROW_BYTES + row * ROW_BYTES + (piece ^ row) % 8 * 16;
  }

  __device__ CopierOfA(const Problem& p, const Job& job) : chunk(job.first_chunk) {
    const int thread = thread_index(), row = thread / 16, piece = thread % 16;
    from = reinterpret_cast<const float*>(halves_at(p, p.split.product_of(job.product), job.row + row, 0)) + 4 * piece;
    offset = offset_in_slot(thread);
    rows = p.m - job.row - row;
  }

  // Each part is a group of copies, even past the job's end, so that waits can count groups.
  __device__ void fetch_next(const Problem& p, const Job& job, int tile_rows, uint32_t slot) {
    if (T::CRAMPED) offset = offset_in_slot(thread_index());
    const uint64_t row_step = unsigned(ceil_div(unsigned(p.k), BK) * BK);
    const float* next = from + chunk * BK + row_step * unsigned(part * T::PART);
    const int left = chunk < job.end_chunk ? rows - part * T::PART : 0;
#pragma unroll
    for (int i = 0; i < T::PART; i += DOWN, next = opaque(next + row_step * DOWN)) {
      async_copy::copy<4>(slot + offset + i * ROW_BYTES, next, i < left);
    }
    async_copy::commit();
    if (++part * T::PART >= tile_rows) part = 0, ++chunk;
  }
};

}  // namespace k9::sm80
