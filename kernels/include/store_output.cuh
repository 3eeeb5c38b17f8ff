// The last step of a product, for kernels that take batches and a bias.
#pragma once

#include "sgemm.cuh"

constexpr float NO_BIAS = -0.0f;  // adding it changes no value, while +0 would turn a −0 into +0

// C is not read when beta is 0, so that a NaN in it cannot spread.
__device__ inline void store_biased(float* c, float sum, float alpha, float beta, float bias) {
  const float value = fmaf(alpha, sum, bias);
  *c = beta == 0.0f ? value : fmaf(beta, *c, value);
}

__device__ inline void store_output(const SgemmArgs& args, int64_t product, int64_t row, int64_t column, float sum) {
  const float bias = args.bias ? __ldg(args.bias + column) : NO_BIAS;
  store_biased(args.c + product * args.stride_c + row * args.ldc + column, sum, args.alpha, args.beta, bias);
}
