// For short K, where writing C takes as long as the FMAs, or longer. A block keeps a strip of B in shared memory and
// walks down C, and several blocks share an SM, so that some multiply while others write. A block's rows lie `period`
// apart, which gives them all one alignment whatever ldc is. It shifts its strip left to the start of a sector.
#pragma once

#include <algorithm>
#include <numeric>

#include "card.cuh"
#include "consumer.cuh"
#include "shifted_write.cuh"
#include "short_k_limits.cuh"

namespace {

// Only the geometry counts: K is taken whole, with no ring.
struct ShortTile : Tile<32, 128, 32, 4, 8, 1> {
  static constexpr int THREADS = THREADS_M * THREADS_N, BLOCKS_PER_SM = 5;
  static constexpr int SECTOR = 8;  // floats
  static constexpr int shared_bytes(int depth, int a_tiles) { return sizeof(float) * depth * (BN + a_tiles * A_LINE); }
};

// A warp takes 4 rows × 8 of K, and transposes them.
template <class T>
__device__ inline void copy_short_a(uint32_t to, const float* from, int64_t lda, int rows, int depth) {
  const int row = threadIdx.x / 8;
  from += row * lda;
#pragma unroll 1
  for (int k = threadIdx.x % 8; k < depth; k += 8) {
#pragma unroll
    for (int i = 0; i < T::BM; i += T::THREADS / 8) {
      if (i < rows - row) async_copy::copy<1>(to + 4 * (k * T::A_LINE + row + i), from + i * lda + k);
    }
  }
}

// A thread takes a column.
template <class T>
__device__ inline void copy_short_b(uint32_t to, const SgemmArgs& args, int64_t strip) {
  static_assert(T::BN == T::THREADS);
  const int64_t column = strip + threadIdx.x;
  if (column < 0 || column >= args.n) return;
  const float* from = args.b + column;
#pragma unroll 4
  for (int k = 0; k < int(args.k); ++k, from += args.ldb) async_copy::copy<1>(to + 4 * (k * T::BN + threadIdx.x), from);
}

// Exactly `depth` lines, loading one ahead.
template <class T>
__device__ inline void accumulate_lines(float (&sums)[T::TM][T::TN], Cursor<T> cursor, int depth) {
  Operands<T> operands[2];
  operands[0].load(cursor);
#pragma unroll 1
  for (; depth > 2; depth -= 2, cursor = cursor.after(2)) {
    operands[1].load(cursor.after(1));
    operands[0].multiply_into(sums);
    operands[0].load(cursor.after(2));
    operands[1].multiply_into(sums);
  }
  operands[1].load(cursor.after(depth - 1));
  operands[0].multiply_into(sums);
  if (depth == 2) operands[1].multiply_into(sums);
}

// A block computes `height` rows of one strip. The `period` blocks that interleave with it are its neighbours.
template <class T>
__global__ void __launch_bounds__(T::THREADS, T::BLOCKS_PER_SM)
    short_k(const SgemmArgs args, unsigned strips, unsigned period, int height) {
  extern __shared__ __align__(128) float shared[];
  const unsigned tile = blockIdx.x / period;
  const int64_t row = int64_t(tile / strips) * height * period + blockIdx.x % period;
  const int shift = reinterpret_cast<uintptr_t>(args.c + row * args.ldc) / sizeof(float) % T::SECTOR;
  const int64_t strip = int64_t(tile % strips) * T::BN - shift;
  if (row >= args.m || strip >= args.n) return;
  int rows = ceil_div(unsigned(min(args.m - row, int64_t(height * period))), period);

  const Seat<T> seat;
  const int depth = args.k, top = T::row(seat.m, 0), left = T::column(seat.n, 0);
  const int64_t lda = period * args.lda, ldc = period * args.ldc, column = strip + left;
  const uint32_t begin = max(-column, int64_t{0}), end = min(args.n - column, int64_t{T::BN});
  const uint32_t b_strip = async_copy::shared_address(shared);
  uint32_t a_tile = b_strip + 4 * depth * T::BN, next_a_tile = a_tile + 4 * depth * T::A_LINE;
  const float* a = args.a + row * args.lda;
  float* c = args.c + row * args.ldc + top * ldc + column;

  copy_short_a<T>(a_tile, a, lda, rows, depth);
  copy_short_b<T>(b_strip, args, strip);
#pragma unroll 1
  for (; rows > 0; rows -= T::BM, c += T::BM * ldc) {
    async_copy::wait_all();
    __syncthreads();
    a += T::BM * lda;
    if (rows > T::BM) copy_short_a<T>(next_a_tile, a, lda, rows - T::BM, depth);
    float sums[T::TM][T::TN] = {};
    accumulate_lines<T>(sums, {a_tile + 4 * top, b_strip + 4 * left}, depth);
    write_shifted<T>(sums, {c, ldc, rows - top, int(opaque(begin)), int(opaque(end))}, args.alpha, args.beta);
    const uint32_t spent = a_tile;
    a_tile = next_a_tile, next_a_tile = spent;
  }
}

inline SgemmStatus run_short_k(const SgemmArgs& args, SgemmPlan& plan, const Card& card) {
  using T = ShortTile;
  static_assert(T::shared_bytes(LONGEST_SHORT_K, 2) <= 48 * 1024);
  // The rows' shifts differ by multiples of `step`.
  const int step = std::gcd(args.ldc, T::SECTOR), period = T::SECTOR / step;
  const int largest_shift = reinterpret_cast<uintptr_t>(args.c) / sizeof(float) % step + T::SECTOR - step;
  const int64_t strips = ceil_div(args.n + largest_shift, T::BN);
  const auto blocks = [&](int tiles_each) { return ceil_div(args.m, tiles_each * T::BM * period) * period * strips; };

  // A longer walk spreads the cost of loading B, but leaves a coarser last wave.
  const int64_t waves = blocks(1) / (card.sms * T::BLOCKS_PER_SM);
  const int walk = waves < 1 ? 1 : waves < 4 || args.k <= 16 ? 2 : waves < 16 ? 4 : 8;
  plan.name_path("short K, %dx%d tiles, %d to a block", T::BM, T::BN, walk);
  if (args.plan_only) return SgemmStatus::ok;

  const int shared_bytes = T::shared_bytes(args.k, std::min(walk, 2));
  short_k<T><<<blocks(walk), T::THREADS, shared_bytes, args.stream>>>(args, strips, period, walk * T::BM);
  return plan.launched();
}

}  // namespace
