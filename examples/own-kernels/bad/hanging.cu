// Hangs on purpose: it waits for a flag that nobody sets.
#include "column_sgemm.cuh"

__device__ volatile int ready;

__global__ void wait_until_ready() {
  while (!ready) __nanosleep(1000);
}

SGEMM_LAUNCHER(args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  wait_until_ready<<<1, 1, 0, args.stream>>>();
  launch_column_sgemm(args);
  return plan.launched();
}
