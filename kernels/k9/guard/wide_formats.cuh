// The fallback's two formats. Each keeps 8 bytes for an element of A, so a slot holds WIDE_K of a part's rows, and each
// leaves its sums in the same threads as the FP16 products do.
#pragma once

#include "../ptx.cuh"
#include "../split_b.cuh"

namespace k9 {

constexpr int WIDE_K = BK / 2;

// Times this, FP32's smallest subnormal is a normal number, so no bit of any value is lost to the range.
constexpr float TF32_SCALE = 0x1p23f;
// Below this, WIDE_K scaled products cannot overflow.
constexpr float TF32_PEAK_LIMIT = 0x1p37f;

// Whether the tile's rows or any lane's `peak` of B reach that limit.
template <class T>
__device__ inline bool exceeds_tf32(const Problem& p, const Job& job, float peak) {
  const RowRange* const rows = p.split.ranges + p.split.first_record(job) + job.row + thread_index() % 32;
#pragma unroll
  for (int i = 0; i < T::BM; i += 32) peak = fmaxf(peak, rows[i].unit);
  return __any_sync(ALL_LANES, peak >= TF32_PEAK_LIMIT);
}

// x·scale = high + low as with FP16, but with FP32's exponent. The tensor cores ignore the last 13 bits of `low`, of
// which only the first two can be set.
template <class Isa, int ROWS>
struct Tf32Halves {
  static constexpr int ROW_BYTES = 128;
  static constexpr bool TRUNCATES = true;  // and is read by the same instructions as the FP16 halves
  float sums[ROWS / 2] = {};

  __device__ static void split(float x, uint32_t& high, uint32_t& low) {
    // Veltkamp's split: the product rounds away 13 bits.
    high = __float_as_uint(fmaf(x, -8192 * TF32_SCALE, __fmul_rn(x, 8193 * TF32_SCALE)));
    low = __float_as_uint(fmaf(x, TF32_SCALE, -__uint_as_float(high)));
  }

  // For the first 8 rows, in the 128-byte swizzle. TF32 pairs a thread's k with k + 4 and RawB with k + 1, so among
  // each eight the even ones come first.
  __device__ static int offset(int row, int k) {
    return row * ROW_BYTES + (k / 8 * 2 + k % 2 ^ row) * 16 + k % 8 / 2 * 4;
  }

  __device__ static void store(uint32_t to, float x) {
    uint32_t high, low;
    split(x, high, low);
    ptx::store_shared(to, high);
    ptx::store_shared(to + ROWS * ROW_BYTES, low);
  }

  __device__ void multiply(const RawB& raw, int half, uint32_t slot) {
    SplitB b;
#pragma unroll
    for (int i = 0; i < STEPS; ++i) {
#pragma unroll
      for (int c = 0; c < 2; ++c) {
        split(raw.pairs[c][half * STEPS + i].x, b.high[i][c], b.low[i][c]);
        split(raw.pairs[c][half * STEPS + i].y, b.high[i][2 + c], b.low[i][2 + c]);
      }
    }
    const auto add = [&](int i, float sum) { sums[i] = ptx::settled(fmaf(sum, 1 / TF32_SCALE, sums[i])); };
    Isa::template three_products<ptx::Tf32, ROWS>(b, slot, add);
  }

  __device__ float result(int i) const { return sums[i] * (1 / TF32_SCALE); }
};

// FP64 holds every FP32 product exactly, and treats Inf and NaN as FP32 does.
template <class Isa, int ROWS>
struct Doubles {
  static constexpr int ROW_BYTES = 256;
  static constexpr bool TRUNCATES = false;
  double sums[ROWS / 2] = {};

  // The 16-byte pieces are swizzled so that the two rows which are read together share no bank.
  __device__ static int offset(int row, int k) {
    return row * ROW_BYTES + (k / 2 ^ (row % 2 * 4 + row / 2)) * 16 + k % 2 * 8;
  }

  __device__ static void store(uint32_t to, float x) { ptx::store_shared(to, double{x}); }

  __device__ void multiply(const RawB& raw, int half, uint32_t slot) {
    const uint32_t own = slot + offset(threadIdx.x % 32 / 4, threadIdx.x % 4 * 2);
#pragma unroll
    for (int i = 0; i < WIDE_K / 8; ++i) {
      const float2 left = raw.pairs[0][half * STEPS + i], right = raw.pairs[1][half * STEPS + i];
      const double b[4] = {left.x, right.x, left.y, right.y};
      const uint32_t a = own ^ 64 * i;
#pragma unroll
      for (int row = 0; row < ROWS; row += 8) Isa::dmma(sums + row / 2, b, ptx::shared_double2(a + row * ROW_BYTES));
    }
  }

  __device__ float result(int i) const { return sums[i]; }
};

}  // namespace k9
