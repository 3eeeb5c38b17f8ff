// auto: hands each problem to whichever of k7, k8 and k9 should be fastest on this GPU. It has no device code.
#include <cmath>

#include "k9/heuristics.cuh"
#include "sgemm.cuh"

extern "C" SgemmStatus sgemm_k7(const SgemmArgs*, SgemmPlan*);
extern "C" SgemmStatus sgemm_k8(const SgemmArgs*, SgemmPlan*);
extern "C" SgemmStatus sgemm_k9(const SgemmArgs*, SgemmPlan*);

namespace {

constexpr int64_t K8_ROWS = 32;  // up to here k8 beats k7

// What the better FP32 kernel takes on Hopper, in the same terms as k9's own estimate.
double ffma_microseconds(const SgemmArgs& args, int sms) {
  const double m = args.m, n = args.n, k = args.k;
  const double memory = 4 * (m * k + k * n + m * n) / 3e6, math = 2 * m * n * k / (0.36e6 * sms);
  return 6 + std::hypot(memory, math);
}

// Whether k9 would win if it can run here. It says itself if it cannot.
bool tensor_cores_pay(const SgemmArgs& args) {
  int device = 0, sms = 0;
  if (cudaGetDevice(&device) || cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device)) return false;
  return k9::fits(args) && k9::choose(args, sms).microseconds < ffma_microseconds(args, sms);
}

// Passes on the kernel's answer, with its name in front of the path.
SgemmStatus hand_to(const char* name, decltype(&sgemm_k7) kernel, const SgemmArgs& args, SgemmPlan& plan) {
  SgemmPlan theirs{};
  const SgemmStatus status = kernel(&args, &theirs);
  plan = theirs;
  plan.has_portable_path = true;
  plan.name_path("%s: %.58s", name, theirs.path);
  return status;
}

}  // namespace

SGEMM_LAUNCHER(args, plan) {
  SgemmStatus status = SgemmStatus::declined;
  if (tensor_cores_pay(args)) status = hand_to("k9", sgemm_k9, args, plan);
  if (status == SgemmStatus::declined && args.m <= K8_ROWS) status = hand_to("k8", sgemm_k8, args, plan);
  if (status == SgemmStatus::declined) status = hand_to("k7", sgemm_k7, args, plan);
  return status;
}
