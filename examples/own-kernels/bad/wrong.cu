// Wrong on purpose: it drops the end of K unless that is a multiple of 4.
#include "column_sgemm.cuh"

SGEMM_LAUNCHER(args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  SgemmArgs shortened = args;
  if (args.k > 4) shortened.k -= args.k % 4;
  launch_column_sgemm(shortened);
  return plan.launched();
}
