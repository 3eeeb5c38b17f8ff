// From cuSOLVER's Cholesky factorisations to products. Its header is not in every toolkit, so its types are plain here.
#pragma once

#include "serve.h"

namespace preload {

struct Potrf {
  void* handle;
  int fill;
  int64_t n;
  void* a;
  int64_t lda;
  int* info;
  bool fp32 = true;
};

inline Product describe(const Potrf& call) {
  Product p;
  p.routine = Routine::potrf, p.batch = 1, p.m = p.n = p.k = call.n, p.alpha = 1, p.info = call.info;
  p.lower = call.fill == CUBLAS_FILL_MODE_UPPER, p.trans_a = !p.lower, p.trans_b = p.lower;
  p.a = p.b = p.c = static_cast<float*>(call.a), p.lda = p.ldb = p.ldc = call.lda;
  p.obstacle = !call.fp32 ? NOT_FP32 : !call.handle || !call.info || call.fill & ~1 ? INVALID : nullptr;
  return p;
}

// A call that we leave is not counted: cuSOLVER's own calls to cuBLAS then are, and may be taken.
template <class Forward>
int serve_potrf(const Real& real, const Potrf& call, Forward forward) {
  constexpr int SUCCESS = 0, EXECUTION_FAILED = 6;
  if (inside_cublas) return forward(call.a);
  Product product = describe(call);
  inside_cublas = true;
  const Outcome outcome =
      take(product, [&](Product& p) { return real.get_stream(call.handle, &p.stream) ? INVALID : nullptr; }, forward);
  inside_cublas = false;
  if (outcome.reason && !outcome.spoiled_c) return forward(call.a);
  const std::lock_guard lock(process_lock);
  tally().count(product, outcome.reason);
  return outcome.reason ? EXECUTION_FAILED : SUCCESS;
}

}  // namespace preload
