// Crashes on purpose: it stores through a null pointer.
#include "column_sgemm.cuh"

SGEMM_LAUNCHER(args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  SgemmArgs lost = args;
  lost.c = nullptr;
  launch_column_sgemm(lost);
  return plan.launched();
}
