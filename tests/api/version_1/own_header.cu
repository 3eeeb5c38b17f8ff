// The header beside this file wins over today's. One block: M·N is at most 1024.
#include "sgemm.cuh"

__global__ void product(const SgemmArgs args) {
  const int row = threadIdx.y, column = threadIdx.x;
  float sum = 0.0f;
  for (int k = 0; k < args.k; ++k) sum += args.a[row * args.lda + k] * args.b[k * args.ldb + column];
  store_scaled(args.c + row * args.ldc + column, sum, args.alpha, args.beta);
}

SGEMM_LAUNCHER(args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  product<<<1, dim3(args.n, args.m), 0, args.stream>>>(args);
  return plan.launched();
}
