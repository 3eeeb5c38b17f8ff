// k9: FP32 accuracy from Hopper's FP16 tensor cores. Each operand is scaled and split into two halves, three products
// of halves replace one FP32 product, and a guard has a wider format recompute whatever the halves' range cannot hold.
// Start reading at k9/product.cuh; docs/kernels-tensor.md explains the design.
#include "k9/launch.cuh"
#include "plan_cache.cuh"

// Why this card cannot run k9, or null if it can.
static const char* obstacle(const Card& card) {
  if (card.device < 0) return "no CUDA device is available";
  if (!card.hopper) return "needs wgmma, which only Hopper GPUs have (compute capability 9.0)";
  // For any target but sm_90a the kernels are empty, and so use no shared memory.
  thread_local cudaFuncAttributes built{};
  if (built.sharedSizeBytes == 0 && cudaFuncGetAttributes(&built, k9::split_rows)) {
    cudaGetLastError();  // a failed query must not be blamed on the next launch
  }
  return built.sharedSizeBytes == 0 ? "needs wgmma, but was not built for sm_90a" : nullptr;
}

SGEMM_LAUNCHER_WITH(SGEMM_ALL_FEATURES, args, plan) {
  plan.accuracy = Accuracy::fp32;
  plan.unit = Unit::tensor_fp16;
  plan.products = 3;
  if (args.portable) return plan.decline("needs Hopper's wgmma, so it has no path for Ampere and Ada");
  if (!k9::fits(args)) {
    return plan.decline("over the batch, M, N and K may be at most 2^29 and M·N at most 2^40, with no negative stride");
  }
  const Card card(args);
  if (const char* why = obstacle(card)) return plan.decline(why);
  return k9::run(args, plan, card, remembered(args, card, [&] { return k9::choose(args, card.sms); }));
}
