// The last step of a product, for kernels that take batches and a bias.
#pragma once

#include "sgemm.cuh"

constexpr float NO_BIAS = -0.0f;  // adding it changes no value, while +0 would turn a −0 into +0

// C is not read when beta is 0, so that a NaN in it cannot spread.
__device__ inline void store_output(const SgemmArgs& args, int64_t product, int64_t row, int64_t column, float sum) {
  float* const c = args.c + product * args.stride_c + row * args.ldc + column;
  const float value = fmaf(args.alpha, sum, args.bias ? __ldg(args.bias + column) : NO_BIAS);
  *c = args.beta == 0.0f ? value : fmaf(args.beta, *c, value);
}
