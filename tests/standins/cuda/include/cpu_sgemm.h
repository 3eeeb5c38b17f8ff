// A right answer, computed on the CPU, for stand-in kernels to give or to spoil.
#pragma once
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "sgemm.cuh"

inline SgemmStatus cpu_sgemm(const SgemmArgs& args) {
  if (const char* delay = getenv("STANDIN_DELAY_US")) usleep(atoi(delay));
  for (int64_t i = 0; i < args.m; ++i) {
    std::vector<float> sums(args.n);
    for (int64_t k = 0; k < args.k; ++k) {
      for (int64_t j = 0; j < args.n; ++j) sums[j] += args.a[i * args.lda + k] * args.b[k * args.ldb + j];
    }
    for (int64_t j = 0; j < args.n; ++j) store_scaled(&args.c[i * args.ldc + j], sums[j], args.alpha, args.beta);
  }
  return SgemmStatus::ok;
}
