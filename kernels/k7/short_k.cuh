// For short K, where writing C takes as long as the FMAs, or longer. A block keeps a strip of B in shared memory and
// walks down C, and several blocks share an SM, so that some multiply while others write. A block's rows lie `period`
// apart, which gives them all one alignment whatever ldc is. It shifts its strip left to the start of a sector.
#pragma once

#include <algorithm>
#include <numeric>

#include "consumer.cuh"
#include "copies.cuh"
#include "factor.cuh"
#include "shifted_write.cuh"
#include "short_k_limits.cuh"

namespace {

// Only the geometry counts: K is taken whole, with no ring, and B may be stored either way.
struct ShortTile : Tile<32, 128, 32, 4, 8, 1, true> {
  static constexpr int THREADS = THREADS_M * THREADS_N, BLOCKS_PER_SM = 5;
  static constexpr int SECTOR = 8;  // floats
  static constexpr int shared_bytes(int depth, int a_tiles) {
    return sizeof(float) * depth * (B_LINE + a_tiles * A_LINE);
  }
};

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
    short_k(const SgemmArgs args, const Factor a, const Factor b, unsigned strips, unsigned period, int height,
            unsigned blocks_each) {
  extern __shared__ __align__(128) float shared[];
  const unsigned product = args.batch == 1 ? 0 : blockIdx.x / blocks_each, block = blockIdx.x - product * blocks_each;
  const unsigned tile = block / period;
  const int64_t row = int64_t(tile / strips) * height * period + block % period;
  float* c = args.c + product * args.stride_c + row * args.ldc;
  const int shift = reinterpret_cast<uintptr_t>(c) / sizeof(float) % T::SECTOR;
  const int64_t strip = int64_t(tile % strips) * T::BN - shift;
  if (row >= args.m || strip >= args.n) return;
  int rows = ceil_div(unsigned(min(args.m - row, int64_t(height * period))), period);

  const Seat<T> seat;
  const int depth = args.k, top = T::row(seat.m, 0), left = T::column(seat.n, 0);
  const int64_t a_step = period * a.side_step, ldc = period * args.ldc, column = strip + left;
  const uint32_t begin = max(-column, int64_t{0}), end = min(args.n - column, int64_t{T::BN});
  const uint32_t b_strip = async_copy::shared_address(shared);
  uint32_t a_tile = b_strip + 4 * depth * T::B_LINE, next_a_tile = a_tile + 4 * depth * T::A_LINE;
  const float* a_rows = a.at(product, row, 0);
  c += top * ldc + column;
  const auto copy_a = [&](uint32_t to, int count) {
    copy_panel<T::THREADS, T::BM, T::A_LINE>(to, a_rows, a.along_k, a_step, a.k_step, count, depth);
    a_rows += T::BM * a_step;
  };

  copy_a(a_tile, rows);
  const int64_t first = max(strip, int64_t{0});
  copy_panel<T::THREADS, T::BN, T::B_LINE>(b_strip + 4 * int(first - strip), b.at(product, first, 0), b.along_k,
                                           b.side_step, b.k_step, min(args.n, strip + T::BN) - first, depth);
#pragma unroll 1
  for (; rows > 0; rows -= T::BM, c += T::BM * ldc) {
    async_copy::wait_all();
    __syncthreads();
    if (rows > T::BM) copy_a(next_a_tile, rows - T::BM);
    float sums[T::TM][T::TN] = {};
    accumulate_lines<T>(sums, {a_tile + 4 * top, b_strip + 4 * left}, depth);
    write_shifted<T>(sums, {c, ldc, rows - top, int(opaque(begin)), int(opaque(end))}, args.alpha, args.beta,
                     args.bias ? args.bias + column : nullptr);
    const uint32_t spent = a_tile;
    a_tile = next_a_tile, next_a_tile = spent;
  }
}

inline SgemmStatus run_short_k(const SgemmArgs& args, SgemmPlan& plan, const Card& card) {
  using T = ShortTile;
  static_assert(T::shared_bytes(LONGEST_SHORT_K, 2) <= 48 * 1024);
  // Within a product the rows' shifts repeat after `period`. Over the batch they differ by multiples of `step`.
  const int period = T::SECTOR / std::gcd(args.ldc, T::SECTOR);
  const int step = std::gcd(T::SECTOR / period, args.batch > 1 ? args.stride_c : 0);
  const int largest_shift = reinterpret_cast<uintptr_t>(args.c) / sizeof(float) % step + T::SECTOR - step;
  const int64_t strips = ceil_div(args.n + largest_shift, T::BN);
  const auto blocks = [&](int tiles_each) { return ceil_div(args.m, tiles_each * T::BM * period) * period * strips; };

  // A longer walk spreads the cost of loading B, but leaves a coarser last wave.
  const int64_t waves = args.batch * blocks(1) / (card.sms * T::BLOCKS_PER_SM);
  const int walk = waves < 1 ? 1 : waves < 4 || args.k <= 16 ? 2 : waves < 16 ? 4 : 8;
  plan.name_path("short K, %dx%d tiles, %d to a block", T::BM, T::BN, walk);
  if (args.plan_only) return SgemmStatus::ok;

  const int shared_bytes = T::shared_bytes(args.k, std::min(walk, 2));
  short_k<T><<<args.batch * blocks(walk), T::THREADS, shared_bytes, args.stream>>>(
      args, Factor::a(args), Factor::b(args), strips, period, walk * T::BM, blocks(walk));
  return plan.launched();
}

}  // namespace
