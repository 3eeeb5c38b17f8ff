// Uses today's headers as a kernel of version 1 did. One block a slice: M·N is at most 1024.
#include "split_k.cuh"
#include "tile_grid.cuh"

__global__ void product(const SgemmArgs args, const Slices slices) {
  dependent::allow();
  const int row = threadIdx.y, column = threadIdx.x;
  float sum = 0.0f;
  for (int64_t k = slices.begin(); k < slices.end(args); ++k)
    sum += a_or_zero(args, row, k) * b_or_zero(args, k, column);
  slices.store(args, row, column, sum);
}

SGEMM_LAUNCHER(args, plan) {
  const Slices slices(args.k, 2, 4);
  plan.workspace_bytes = slices.workspace_bytes(args);
  if (args.plan_only) return SgemmStatus::ok;
  product<<<dim3(1, slices.count), dim3(args.n, args.m), 0, args.stream>>>(args, slices);
  join_slices(args, Card(args), slices);
  return plan.launched();
}
