// A right answer, computed on the CPU, for stand-in kernels to give or to spoil.
#pragma once
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "sgemm.cuh"

inline SgemmStatus cpu_sgemm(const SgemmArgs& args) {
  if (const char* delay = getenv("STANDIN_DELAY_US")) usleep(atoi(delay));
  std::vector<float> b(args.k * args.n);
  for (int64_t item = 0; item < args.batch; ++item) {
    const float *a = args.a + item * args.stride_a, *stored = args.b + item * args.stride_b;
    for (int64_t k = 0; k < args.k; ++k) {
      for (int64_t j = 0; j < args.n; ++j)
        b[k * args.n + j] = stored[args.trans_b ? j * args.ldb + k : k * args.ldb + j];
    }
    for (int64_t i = 0; i < args.m; ++i) {
      std::vector<float> sums(args.n);
      for (int64_t k = 0; k < args.k; ++k) {
        const float factor = a[args.trans_a ? k * args.lda + i : i * args.lda + k];
        for (int64_t j = 0; j < args.n; ++j) sums[j] += factor * b[k * args.n + j];
      }
      float* row = args.c + item * args.stride_c + i * args.ldc;
      for (int64_t j = 0; j < args.n; ++j) {
        store_scaled(row + j, sums[j], args.alpha, args.beta);
        if (args.bias) row[j] += args.bias[j];
      }
    }
  }
  return SgemmStatus::ok;
}
