// A small correct kernel for the examples to launch, or to spoil: each thread computes TM outputs of one column.
#pragma once

#include "sgemm.cuh"

template <int TM>
__global__ void column_sgemm(const SgemmArgs args) {
  const int64_t blocks_across = ceil_div(args.n, blockDim.x);
  const int64_t top = blockIdx.x / blocks_across * TM, col = blockIdx.x % blocks_across * blockDim.x + threadIdx.x;
  if (col >= args.n) return;
  float sums[TM] = {};
  for (int64_t k = 0; k < args.k; ++k) {
    const float b = args.b[k * args.ldb + col];
#pragma unroll
    for (int i = 0; i < TM; ++i) sums[i] += args.a[min(top + i, args.m - 1) * args.lda + k] * b;
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
    if (top + i < args.m) store_scaled(&args.c[(top + i) * args.ldc + col], sums[i], args.alpha, args.beta);
  }
}

template <int TM = 8>
void launch_column_sgemm(const SgemmArgs& args, int threads = 128) {
  column_sgemm<TM><<<ceil_div(args.m, TM) * ceil_div(args.n, threads), threads, 0, args.stream>>>(args);
}
