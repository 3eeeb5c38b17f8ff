// A kernel from outside the project. The config gives it its include path, and its two macros.
#include "column_sgemm.cuh"

static_assert(ROWS <= 16, "more rows than this are not worth their registers");

SGEMM_LAUNCHER(args, plan) {
  plan.loads_per_fma = (ROWS + 1.0f) / ROWS;
  if (args.plan_only) return SgemmStatus::ok;
  launch_column_sgemm<ROWS>(args, THREADS);
  return plan.launched();
}
