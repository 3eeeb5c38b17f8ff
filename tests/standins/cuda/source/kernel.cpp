// Stand-in for each of our kernels.
#include "cpu_sgemm.h"

SGEMM_LAUNCHER_WITH(SGEMM_ALL_FEATURES, args, plan) { return args.plan_only ? SgemmStatus::ok : cpu_sgemm(args); }
