// The number format: x·scale = high + low, two FP16 values that hold 22 of FP32's 24 bits.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

namespace k9 {

// Scaling puts the largest of a group of values in [2^14, 2^15), just under FP16's limit.
constexpr int SCALED_EXPONENT = 14;
// Below this, a scaled value's low half runs out of exponent, and the pair is off by up to UNDERFLOW_ERROR.
constexpr float TINY = 0x1p-3f, UNDERFLOW_ERROR = 0x1p-25f;
// Any other value is off by at most this share of itself.
constexpr float SPLIT_ERROR = 0x1p-22f;
// The share of |A|·|B| that underflow may cost an output.
constexpr float UNDERFLOW_BUDGET = 0x1p-21f;

// The power of two at or below a group's largest magnitude, but at least 2^LOWEST.
template <int LOWEST>
struct Binade {
  int bits;

  Binade() = default;
  __device__ explicit Binade(float peak) { bits = max(__float_as_int(peak) & 0x7f800000, (127 + LOWEST) << 23); }
  __device__ float scale() const { return __uint_as_float(((2u * 127 + SCALED_EXPONENT) << 23) - bits); }
  __device__ float value() const { return __int_as_float(bits); }
  __device__ float inverse() const { return scale() * (1.0f / (1 << SCALED_EXPONENT)); }
  __device__ float over_two_to(int exponent) const { return __int_as_float(bits - (exponent << 23)); }
};

using RowBinade = Binade<SCALED_EXPONENT - 127>;  // any lower, and the scale would overflow
using ChunkBinade = Binade<-73>;                  // any lower, and the last bit of a chunk's sum could underflow FP32

// Two neighbours along K. An Inf or a NaN leaves a NaN in `low`.
struct Halves {
  __half2 high, low;
  float2 rest;  // what `low` rounds

  __device__ Halves(float2 x, float scale) {
    high = __floats2half2_rn(x.x * scale, x.y * scale);
    rest = {fmaf(x.x, scale, -__low2float(high)), fmaf(x.y, scale, -__high2float(high))};
    low = __float22half2_rn(rest);
  }
};

__device__ inline __half2 halves_of(uint32_t bits) { return reinterpret_cast<const __half2&>(bits); }
__device__ inline uint32_t bits_of(__half2 pair) { return reinterpret_cast<const uint32_t&>(pair); }

// Orders values by magnitude, but sends zero to the top, so that one comparison finds the tiny ones.
__device__ inline uint32_t nonzero_order(float x) { return 2 * __float_as_uint(x) - 1; }

}  // namespace k9
