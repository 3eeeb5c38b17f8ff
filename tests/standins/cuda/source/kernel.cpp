// Stand-in for each of our kernels.
#include "cpu_sgemm.h"

// As in kernels/, only some have features.
#ifndef FEATURES
#define FEATURES SGEMM_PLAIN
#endif

SGEMM_LAUNCHER_WITH(FEATURES, args, plan) { return args.plan_only ? SgemmStatus::ok : cpu_sgemm(args); }
