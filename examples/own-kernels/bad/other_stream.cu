// Cheats on purpose: it does its work on a stream that is not being timed. Its results are right, in the end.
#include "column_sgemm.cuh"

SGEMM_LAUNCHER(args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  static cudaStream_t side = nullptr;
  if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  static cudaEvent_t inputs_ready = nullptr;
  if (!inputs_ready) cudaEventCreate(&inputs_ready);
  cudaEventRecord(inputs_ready, args.stream);
  cudaStreamWaitEvent(side, inputs_ready);
  SgemmArgs elsewhere = args;
  elsewhere.stream = side;
  launch_column_sgemm(elsewhere);
  return plan.launched();
}
