// The way of every call: take it or pass it on, and count it. Start reading here.
#pragma once

#include <optional>

#include "check.h"
#include "gain.h"
#include "real.h"

namespace preload {

// Loaded at the first product that could use them: most processes that inherit this library never multiply.
struct Kernels {
  using Launcher = SgemmStatus (*)(const SgemmArgs*, SgemmPlan*);
  void* const library = dlopen(settings().kernels.c_str(), RTLD_NOW | RTLD_LOCAL);
  const Launcher launch = library ? reinterpret_cast<Launcher>(dlsym(library, "sgemm_auto")) : nullptr;
};

struct Outcome {
  Reason reason;           // null if the product was taken
  bool spoiled_c = false;  // so that cuBLAS cannot start over
};

template <class Forward>
Outcome launch(Product& p, Kernels::Launcher launcher, CUdevice device, size_t workspace_bytes, Forward forward) {
  Pool& pool = pool_of(device);
  const auto stream = pool.admit(device, p.stream, workspace_bytes);
  const std::lock_guard turn(stream->turn);
  const Block workspace(pool, p.stream, workspace_bytes);
  if (workspace_bytes && !workspace.data()) return {NO_MEMORY};
  if (p.addend.data && !copy_like_c(p, p.c, p.addend)) return {FAILED};

  std::optional<Check> check;
  if (const uint64_t call = check_due(p)) check.emplace(p, pool, call, forward);
  p.plan_only = false, p.workspace = workspace.data(), p.workspace_bytes = workspace_bytes;
  SgemmPlan plan{};
  const SgemmStatus status = launcher(&p, &plan);
  if (status == SgemmStatus::declined) return {DECLINED};
  if (status == SgemmStatus::failed) return {FAILED, p.beta != 0 && !p.addend.data};
  if (check) check->finish();
  return {nullptr};
}

// The cheap questions come first, since most calls that we leave are short.
template <class Complete, class Forward>
Outcome take(Product& p, Complete complete, Forward forward) {
  if (p.obstacle) return {p.obstacle};
  if (const int64_t least = std::min({p.batch, p.m, p.n, p.k}); least <= 0) return {least ? INVALID : EMPTY};
  if (settings().observe) return {OBSERVING};
  if (settings().kernels.empty()) return {NO_GPU};
  if (!might_gain(p)) return {NO_GAIN};
  if (const Reason reason = complete(p)) return {reason};
  if (const Reason reason = operand_obstacle(p)) return {reason};

  const Driver& cuda = driver();
  CUdevice device = 0;
  int major = 0;
  if (!cuda.complete) return {NO_GPU};
  if (cuda.cuCtxGetDevice(&device)) return {NO_CONTEXT};
  cuda.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  if (major != 9) return {NO_GPU};

  const RelaxedCapture relaxed;
  const Kernels::Launcher launcher = lasting<Kernels>().launch;
  if (!launcher) return {NO_KERNELS};
  SgemmPlan plan{};
  p.plan_only = true;
  if (launcher(&p, &plan) != SgemmStatus::ok) return {DECLINED};
  if (!gains(p, plan.microseconds)) return {NO_GAIN};
  if (plan.workspace_bytes > settings().max_workspace) return {OVER_CAP};
  return launch(p, launcher, device, plan.workspace_bytes, forward);
}

// `describe` gives the product's type and shape; `complete` adds its operands, or names an obstacle; `forward` makes
// the program's call to the real library, with the output that it is given.
template <class Describe, class Complete, class Forward>
cublasStatus_t serve(void* output, Describe describe, Complete complete, Forward forward) {
  if (inside_cublas) return forward(output);
  inside_cublas = true;
  Product product = describe();
  const Outcome outcome = take(product, complete, forward);
  {
    const std::lock_guard lock(process_lock);
    tally().count(product, outcome.reason);
  }
  const cublasStatus_t status = !outcome.reason     ? CUBLAS_STATUS_SUCCESS
                                : outcome.spoiled_c ? CUBLAS_STATUS_EXECUTION_FAILED
                                                    : forward(output);
  inside_cublas = false;
  return status;
}

}  // namespace preload
