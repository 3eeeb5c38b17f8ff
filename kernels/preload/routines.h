// Each routine that we take, as launches of auto and of the passes. Every one has a launcher's contract: with
// `plan_only` it gives its workspace and its estimate, and launches nothing.
#pragma once

#include "driver.h"
#include "panels.cuh"
#include "passes.h"

namespace preload {

// Loaded at the first product that could use them: most processes that inherit this library never multiply.
struct Kernels : Library {
  Kernels() : Library(settings().kernels.c_str(), RTLD_NOW) {}
  SgemmStatus (*const multiply)(const SgemmArgs*, SgemmPlan*) = find<decltype(multiply)>("sgemm_auto");
  LIBRARY_FUNCTION(ridgepoint_copy_complex);
  LIBRARY_FUNCTION(ridgepoint_update_triangles);
  LIBRARY_FUNCTION(ridgepoint_substitute);
  LIBRARY_FUNCTION(ridgepoint_factorise);
};

// Launches that follow each other on the call's stream, and stop at the first that fails. The first `reserved` bytes of
// the workspace are the routine's own, and auto gets the rest.
class Sequence {
 public:
  Sequence(const SgemmArgs& call, SgemmPlan& plan, size_t reserved = 0)
      : call_(call), plan_(plan), reserved_(ceil_div(reserved, 256) * 256) {
    plan.workspace_bytes = reserved_;
  }

  SgemmStatus status() const { return status_; }
  size_t reserved() const { return reserved_; }

  template <class Args, class Launcher>
  void run(Args args, Launcher launcher) {
    if (status_ != SgemmStatus::ok) return;
    args.workspace = static_cast<char*>(call_.workspace) + reserved_;
    args.workspace_bytes = call_.plan_only ? 0 : call_.workspace_bytes - reserved_;
    SgemmPlan own{};
    status_ = launcher(args, own);
    plan_.workspace_bytes = std::max(plan_.workspace_bytes, reserved_ + own.workspace_bytes);
    plan_.microseconds += own.microseconds;
  }

  void multiply(const SgemmArgs& product) {
    run(product, [&](const SgemmArgs& args, SgemmPlan& own) { return kernels_.multiply(&args, &own); });
  }
  void copy(const ComplexCopy& job) {
    pass(kernels_.ridgepoint_copy_complex, job, (job.doubled ? 24.0 : 16.0) * job.batch * job.rows * job.columns);
  }
  void update(const TriangleUpdate& job) { pass(kernels_.ridgepoint_update_triangles, job, 6.0 * job.rows * job.side); }
  void substitute(const Substitution& job) {
    plan_.microseconds += job.rows / 16.0 + 2.0 * job.rows * job.rows * job.count / settings().card.cublas_flops;
    pass(kernels_.ridgepoint_substitute, job, 8.0 * job.rows * job.count);
  }
  // It is taken by its size, so its time is not estimated.
  void factorise(const Factorisation& job) { pass(kernels_.ridgepoint_factorise, job, 0); }

 private:
  template <class Job>
  void pass(cudaError_t (*launch)(const Job&, cudaStream_t), const Job& job, double bytes) {
    plan_.microseconds += 3 + 1.3 * bytes / settings().card.bandwidth;
    if (!call_.plan_only && status_ == SgemmStatus::ok && launch(job, call_.stream)) status_ = SgemmStatus::failed;
  }

  const Kernels& kernels_ = lasting<Kernels>();
  const SgemmArgs& call_;
  SgemmPlan& plan_;
  const size_t reserved_;
  SgemmStatus status_ = SgemmStatus::ok;
};

// A row of complex numbers is a real row of twice the length. So A·B is the real M×2K by 2K×2N product of A as it lies
// with a copy of B in which each row is followed by i times itself. A transposed or conjugated A is copied too.
inline SgemmStatus multiply_complex_panel(const Product& p, const SgemmArgs& panel, SgemmPlan& plan) {
  const auto packed = [](ComplexCopy job) {
    job.to_ld = ceil_div(job.columns, 4) * 4;
    job.to_stride = job.from_stride ? (job.rows << job.doubled) * job.to_ld : 0;
    if (!job.from_stride) job.batch = 1;
    return job;
  };
  const auto floats = [](const ComplexCopy& job) { return 2 * job.batch * (job.rows << job.doubled) * job.to_ld; };
  const auto [batch, m, n, k] = panels::Extents{panel.batch, panel.m, panel.n, panel.k};
  ComplexCopy a = packed({panel.a, panel.lda, panel.stride_a, p.trans_a, p.conj_a, batch, m, k, false});
  ComplexCopy b = packed({panel.b, panel.ldb, panel.stride_b, p.trans_b, p.conj_b, batch, k, n, true});
  b.to = static_cast<float*>(panel.workspace), a.to = b.to + floats(b);
  const bool copies_a = p.trans_a || p.conj_a;

  SgemmArgs real = panel;
  real.n *= 2, real.k *= 2, real.trans_a = real.trans_b = false, real.workspace_limit = SIZE_MAX;
  if (copies_a) real.a = a.to, real.lda = a.to_ld, real.stride_a = a.to_stride;
  real.b = b.to, real.ldb = b.to_ld, real.stride_b = b.to_stride;
  for (int64_t* step : {&real.lda, &real.ldb, &real.ldc, &real.stride_a, &real.stride_b, &real.stride_c}) *step *= 2;
  if (p.alpha_imaginary != 0) {
    // B's copy takes alpha's direction, and the real product its size.
    real.alpha = std::ldexp(1.0f, std::ilogb(std::max(std::abs(p.alpha), std::abs(p.alpha_imaginary))));
    b.factor[0] = p.alpha / real.alpha, b.factor[1] = p.alpha_imaginary / real.alpha;
  }

  Sequence launches(panel, plan, sizeof(float) * (floats(b) + (copies_a ? floats(a) : 0)));
  launches.copy(b);
  if (copies_a) launches.copy(a);
  launches.multiply(real);
  return launches.status();
}

inline SgemmStatus multiply_complex(const Product& p, SgemmPlan& plan) {
  SgemmArgs args = p;
  if (p.beta_imaginary != 0) {
    Sequence scaling(p, plan);
    ComplexCopy in_place{p.c, p.ldc, p.stride_c, false, false, p.batch, p.m, p.n, false, p.c, p.ldc, p.stride_c};
    in_place.factor[0] = p.beta, in_place.factor[1] = p.beta_imaginary;
    scaling.copy(in_place);
    if (scaling.status() != SgemmStatus::ok) return scaling.status();
    args.beta = 1;
  }
  return panels::run<2>(args, plan, [&](const SgemmArgs& panel, SgemmPlan& own) {
    SgemmArgs planned = panel;
    planned.plan_only = true;
    const SgemmStatus status = multiply_complex_panel(p, planned, own);
    if (panel.plan_only || status != SgemmStatus::ok) return status;
    return own.lacks_workspace(panel) ? SgemmStatus::failed : multiply_complex_panel(p, panel, own);
  });
}

// One triangle of C = alpha·A·B + beta·C. The other is neither read nor written. Blocks of `side` rows on the diagonal
// are computed whole, into the workspace.
inline SgemmStatus update_triangle(const Product& p, int64_t side, SgemmPlan& plan) {
  Sequence launches(p, plan, sizeof(float) * p.n * side);

  // `count` blocks of C, each `apart` rows and columns beyond the last.
  const auto blocks = [&](int64_t row, int64_t column, int64_t rows, int64_t columns, int64_t count, int64_t apart) {
    SgemmArgs args = panels::part(p, {0, row, column, 0}, {1, rows, columns, p.k});
    args.batch = count, args.workspace_limit = panels::WORKSPACE_LIMIT - launches.reserved();
    args.stride_a = p.trans_a ? apart : apart * p.lda, args.stride_b = p.trans_b ? apart * p.ldb : apart;
    args.stride_c = apart * (p.ldc + 1);
    return args;
  };

  float* const scratch = static_cast<float*>(p.workspace);
  const auto on_diagonal = [&](int64_t first, int64_t size, int64_t count) {
    SgemmArgs args = blocks(first, first, size, size, count, side);
    args.c = scratch + first * side, args.ldc = side, args.stride_c = side * side, args.beta = 0;
    if (size > 0 && count > 0) launches.multiply(args);
  };
  on_diagonal(0, side, p.n / side);
  on_diagonal(p.n / side * side, p.n % side, 1);
  launches.update({scratch, p.c, p.ldc, p.n, side, p.beta, p.lower});

  // Two finished triangles and the block between them are a triangle of twice the size.
  for (int64_t size = side; size < p.n; size *= 2) {
    const auto between = [&](int64_t first, int64_t second_size, int64_t count) {
      if (second_size <= 0 || count == 0) return;
      launches.multiply(p.lower ? blocks(first + size, first, second_size, size, count, 2 * size)
                                : blocks(first, first + size, size, second_size, count, 2 * size));
    };
    const int64_t pairs = p.n / (2 * size);
    between(0, size, pairs);
    between(pairs * 2 * size, p.n % (2 * size) - size, 1);
  }
  return launches.status();
}

// Half of each block on the diagonal is waste, but halving the blocks takes one more level of launches.
inline int64_t fastest_diagonal_side(Product p) {
  constexpr int64_t SMALLEST = 256, MOST_FLOATS = 16 << 20;
  p.plan_only = true;
  const auto microseconds = [&](int64_t side) {
    SgemmPlan plan{};
    update_triangle(p, side, plan);
    return plan.microseconds;
  };
  int64_t side = 4096;
  while (side >= 2 * p.n || side * p.n > MOST_FLOATS) side /= 2;
  while (side > SMALLEST && microseconds(side / 2) < 0.95 * microseconds(side)) side /= 2;
  return side;
}

inline SgemmStatus rank_k_update(const Product& p, SgemmPlan& plan) {
  return update_triangle(p, fastest_diagonal_side(p), plan);
}

inline int64_t middle_of(int64_t begin, int64_t end) {
  return begin + ceil_div(end - begin, 2 * Substitution::MOST_ROWS) * Substitution::MOST_ROWS;
}

// Finds the unknowns from `begin` to `end`: solves for one half, subtracts its share from the other, and solves that.
inline void solve_range(const Product& p, Sequence& launches, int64_t begin, int64_t end, float alpha) {
  const bool forward = p.on_left == p.lower;
  if (end - begin <= Substitution::MOST_ROWS) {
    // X·T = B is Tᵀ·Xᵀ = Bᵀ.
    const int64_t first = forward ? begin : end - 1, sign = forward ? 1 : -1, ld = p.on_left ? p.lda : p.ldb;
    const bool by_rows = p.on_left ? !p.trans_a : p.trans_b;
    const int64_t along = p.on_left ? p.ldc : 1, across = p.on_left ? 1 : p.ldc;
    return launches.substitute({p.triangle() + first * (ld + 1), sign * (by_rows ? ld : 1), sign * (by_rows ? 1 : ld),
                                p.c + first * along, sign * along, across, int(end - begin), p.on_left ? p.n : p.m,
                                alpha, p.unit_diagonal});
  }
  const int64_t middle = middle_of(begin, end);
  std::array<int64_t, 2> known{begin, middle - begin}, rest{middle, end - middle};  // starts and sizes
  if (!forward) std::swap(known, rest);
  solve_range(p, launches, known[0], known[0] + known[1], alpha);
  SgemmArgs share = p.on_left ? panels::part(p, {0, rest[0], 0, known[0]}, {1, rest[1], p.n, known[1]})
                              : panels::part(p, {0, 0, rest[0], known[0]}, {1, p.m, rest[1], known[1]});
  share.alpha = -1, share.beta = alpha;
  launches.multiply(share);
  solve_range(p, launches, rest[0], rest[0] + rest[1], 1);
}

// Finds L's columns from `begin` to `end`, down to its last row, in the same way. An upper triangle is Lᵀ.
inline void factorise_range(const Product& p, Sequence& launches, int64_t begin, int64_t end) {
  const int64_t below = p.n - end;
  if (end - begin <= Substitution::MOST_ROWS) {
    return launches.factorise({p.c, p.lower ? p.ldc : 1, p.lower ? 1 : p.ldc, int(p.n), p.info, below > 0, int(begin)});
  }
  const int64_t middle = middle_of(begin, end), rest = end - middle;
  const auto share = [&](int64_t row, int64_t rows) {
    Product part = p;
    static_cast<SgemmArgs&>(part) = p.lower ? panels::part(p, {0, row, middle, begin}, {1, rows, rest, middle - begin})
                                            : panels::part(p, {0, middle, row, begin}, {1, rest, rows, middle - begin});
    part.alpha = -1, part.beta = 1;
    return part;
  };
  factorise_range(p, launches, begin, middle);
  launches.run(share(middle, rest), rank_k_update);
  if (below) launches.multiply(share(end, below));
  factorise_range(p, launches, middle, end);
}

inline SgemmStatus run_routine(const Product& p, SgemmPlan& plan) {
  if (p.is_complex()) return multiply_complex(p, plan);
  if (p.routine == Routine::syrk) return rank_k_update(p, plan);
  Sequence launches(p, plan);
  if (p.routine == Routine::trsm) {
    solve_range(p, launches, 0, p.k, p.alpha);
  } else if (p.routine == Routine::potrf) {
    factorise_range(p, launches, 0, p.n);
  } else {
    launches.multiply(p);
  }
  return launches.status();
}

}  // namespace preload
