// Bounds the workspace of a product of any size, by cutting it into panels that run one after another. The cuts depend
// on the problem alone, never on what memory is free, so every call gives the same bits.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "sgemm.cuh"

namespace panels {

constexpr size_t WORKSPACE_LIMIT = size_t{256} << 20;

enum Axis { BATCH, M, N, K, AXES };
using Extents = std::array<int64_t, AXES>;

// The part of a product that starts `at`. ELEMENT is the floats in an element of its matrices: 2 if they are complex.
template <int ELEMENT = 1>
SgemmArgs part(SgemmArgs p, const Extents& at, const Extents& size) {
  p.batch = size[BATCH], p.m = size[M], p.n = size[N], p.k = size[K];
  p.a += ELEMENT * (at[BATCH] * p.stride_a + (p.trans_a ? at[K] * p.lda + at[M] : at[M] * p.lda + at[K]));
  p.b += ELEMENT * (at[BATCH] * p.stride_b + (p.trans_b ? at[N] * p.ldb + at[K] : at[K] * p.ldb + at[N]));
  p.c += ELEMENT * (at[BATCH] * p.stride_c + at[M] * p.ldc + at[N]);
  if (p.bias) p.bias += at[N];
  return p;
}

// `multiply` is a launcher.
template <int ELEMENT, class Multiply>
class Cutter {
 public:
  Cutter(const SgemmArgs& args, size_t limit, Multiply multiply) : args_(args), limit_(limit), multiply_(multiply) {}

  SgemmStatus run(SgemmPlan& plan) const {
    // A launcher that lacks workspace launches nothing, and its plan says how much it wants.
    SgemmArgs bounded = args_;
    bounded.workspace_bytes = std::min(args_.workspace_bytes, limit_);
    const SgemmStatus status = multiply_(bounded, plan = {});
    if (plan.workspace_bytes <= limit_) return status;

    Cut cut{whole_, plan.workspace_bytes, plan.microseconds};
    while (cut.bytes > limit_) {
      const Cut next = finer(cut);
      if (next.bytes == cut.bytes) return plan.decline("no panel fits in the workspace's limit");
      cut = next;
    }
    return run_panels(cut.size, plan);
  }

 private:
  struct Cut {
    Extents size;
    size_t bytes;
    double microseconds;  // of all panels
  };

  // Later panels along K add to what the first has left in C.
  SgemmArgs panel(const Extents& at, const Extents& size) const {
    Extents clipped;
    for (int axis = 0; axis < AXES; ++axis) clipped[axis] = std::min(size[axis], whole_[axis] - at[axis]);
    SgemmArgs p = part<ELEMENT>(args_, at, clipped);
    if (at[K] > 0) p.beta = 1, p.bias = nullptr;
    return p;
  }

  SgemmStatus plan_for(const Extents& size, SgemmPlan& plan) const {
    SgemmArgs first = panel({}, size);
    first.plan_only = true;
    return multiply_(first, plan = {});
  }

  Extents counts(const Extents& size) const {
    Extents counts;
    for (int axis = 0; axis < AXES; ++axis) counts[axis] = ceil_div(whole_[axis], size[axis]);
    return counts;
  }

  // Up to twice the panels, along the axis where the bytes saved cost the least time.
  Cut finer(const Cut& cut) const {
    constexpr double FLOATS_OF_C_PER_MICROSECOND = 4e5;  // read back by a later panel along K
    const double excess = std::min(2.0, double(cut.bytes) / limit_);
    Cut best = cut;
    double lowest_price = INFINITY;
    for (int axis = 0; axis < AXES; ++axis) {
      Extents size = cut.size;
      SgemmPlan plan{};
      const auto shorten = [&](double by) {
        size[axis] = shorter(Axis(axis), size[axis], by);
        return plan_for(size, plan) == SgemmStatus::ok && plan.workspace_bytes < cut.bytes;
      };
      if (!shorten(excess)) continue;
      // A cut that just misses the limit is priced with the one that must follow it.
      if (const double left = double(plan.workspace_bytes) / limit_; left > 1 && left < 1.05 && !shorten(left))
        continue;
      double microseconds = plan.microseconds;
      for (int i = 0; i < AXES; ++i) microseconds *= double(whole_[i]) / size[i];
      microseconds += (counts(size)[K] - 1.0) * ELEMENT * args_.batch * args_.m * args_.n / FLOATS_OF_C_PER_MICROSECOND;
      const double saved = std::log(double(cut.bytes) / std::max(plan.workspace_bytes, limit_));
      const double price = (std::max(microseconds - cut.microseconds, 0.0) + 0.002 * cut.microseconds + 1) / saved;
      if (price < lowest_price) lowest_price = price, best = {size, plan.workspace_bytes, microseconds};
    }
    return best;
  }

  // In whole tiles where there are several, which also keeps the operands' alignment.
  int64_t shorter(Axis axis, int64_t size, double by) const {
    const int64_t step = axis == BATCH || size <= 256 ? 1 : 256;
    const int64_t count = std::ceil(by * ceil_div(whole_[axis], size));
    const int64_t steps = std::min(ceil_div(ceil_div(whole_[axis], count), step), (size - 1) / step);
    return std::max<int64_t>(steps, 1) * step;
  }

  // A panel at an edge may take another kernel, and need more than the first: it is then cut again.
  SgemmStatus run_panels(const Extents& size, SgemmPlan& plan) const {
    const Extents count = counts(size);
    const int64_t all = count[BATCH] * count[M] * count[N] * count[K];
    for (int64_t index = 0; index < all; ++index) {
      Extents at;
      for (int64_t axis = AXES - 1, rest = index; axis >= 0; rest /= count[axis--]) {
        at[axis] = rest % count[axis] * size[axis];
      }
      SgemmPlan own{};
      const SgemmStatus status = Cutter(panel(at, size), limit_, multiply_).run(own);
      if (status != SgemmStatus::ok) return args_.plan_only ? plan.decline(own.reason) : plan.fail(own.reason);
      if (index == 0) {
        plan = own;
        plan.name_path("%.44s, %ld panels", own.path, all);
      } else {
        plan.workspace_bytes = std::max(plan.workspace_bytes, own.workspace_bytes);
        plan.microseconds += own.microseconds;
      }
    }
    return SgemmStatus::ok;
  }

  const SgemmArgs args_;
  const Extents whole_{args_.batch, args_.m, args_.n, args_.k};
  const size_t limit_;
  const Multiply multiply_;
};

template <int ELEMENT = 1, class Multiply>
SgemmStatus run(const SgemmArgs& args, SgemmPlan& plan, Multiply multiply) {
  return Cutter<ELEMENT, Multiply>(args, args.workspace_limit ? args.workspace_limit : WORKSPACE_LIMIT, multiply)
      .run(plan);
}

}  // namespace panels
