// k9: FP32 accuracy from Hopper's FP16 tensor cores. Each operand is scaled and split into two halves, three products
// of halves replace one FP32 product, and a guard recomputes in FP32 whatever the halves' range cannot hold.
// Start reading at k9/product.cuh; docs/kernels-tensor.md explains the design.
#include "k9/launch.cuh"

// Why the current device cannot run k9, or null if it can; then `sms` is its number of multiprocessors.
static const char* obstacle(int& sms) {
  int device = 0, major = 0;
  if (cudaGetDevice(&device) || cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) ||
      cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device)) {
    return "no CUDA device is available";
  }
  if (major != 9) return "needs wgmma, which only Hopper GPUs have (compute capability 9.0)";
  // For any target but sm_90a the kernels are empty, and so use no shared memory.
  cudaFuncAttributes built{};
  if (cudaFuncGetAttributes(&built, k9::split_a<false>) || built.sharedSizeBytes == 0) {
    return "needs wgmma, but was not built for sm_90a";
  }
  return nullptr;
}

SGEMM_LAUNCHER(args, plan) {
  plan.accuracy = Accuracy::fp32;
  plan.unit = Unit::tensor_fp16;
  plan.products = 3;
  if (args.portable) return plan.decline("needs Hopper's wgmma, so it has no path for Ampere and Ada");
  if (!k9::fits(args)) return plan.decline("M, N and K may be at most 2^29, and M·N at most 2^40");
  int sms = 0;
  if (const char* why = obstacle(sms)) {
    cudaGetLastError();  // a failed query must not be blamed on the next launch
    return plan.decline(why);
  }

  const k9::Choice choice = k9::choose(args, sms);
  const k9::Schedule& schedule = choice.schedule;
  plan.workspace_bytes = k9::Workspace(args, choice).bytes;
  plan.name_path(schedule.cut_tiles > 0 ? "%dx%d tiles%s, last wave in %d slices" : "%dx%d tiles%s",
                 choice.transposed ? choice.bn : choice.bm, choice.transposed ? choice.bm : choice.bn,
                 choice.transposed       ? ", transposed"
                 : schedule.cluster == 2 ? " in pairs"
                                         : "",
                 schedule.slices);
  if (args.plan_only) return SgemmStatus::ok;
  if (args.workspace_bytes < plan.workspace_bytes) return plan.fail("the workspace is smaller than the plan asks for");
  return plan.launched(k9::launch(args, choice));
}
