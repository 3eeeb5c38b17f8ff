// A right answer, computed on the CPU, for stand-in kernels to give or to spoil.
#pragma once
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "sgemm.cuh"

inline SgemmStatus cpu_sgemm(const SgemmArgs& args) {
  if (const char* delay = getenv("STANDIN_DELAY_US")) usleep(atoi(delay));
  for (int64_t line = 0; line < args.batch * args.m; ++line) {
    const int64_t product = line / args.m, i = line % args.m;
    std::vector<float> sums(args.n);
    for (int64_t k = 0; k < args.k; ++k) {
      const float a = args.a[product * args.stride_a + (args.trans_a ? k * args.lda + i : i * args.lda + k)];
      const float* b = args.b + product * args.stride_b;
      for (int64_t j = 0; j < args.n; ++j) sums[j] += a * b[args.trans_b ? j * args.ldb + k : k * args.ldb + j];
    }
    float* c = args.c + product * args.stride_c + i * args.ldc;
    for (int64_t j = 0; j < args.n; ++j) {
      store_scaled(c + j, sums[j], args.alpha, args.beta);
      if (args.bias) c[j] += args.bias[j];
    }
  }
  return SgemmStatus::ok;
}
