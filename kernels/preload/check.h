// --check: patches of one call in float64, against our result and against cuBLAS's for the same call. A solve is judged
// by its residual, T·X − alpha·B or L·Lᵀ − A, which does not grow with the condition.
#pragma once

#include <cfloat>
#include <cmath>
#include <complex>
#include <cstring>
#include <random>
#include <vector>

#include "tally.h"
#include "workspace.h"

namespace preload {

class Check {
 public:
  // Before our launch. `forward` makes the program's own call to cuBLAS, with its output elsewhere.
  template <class Forward>
  Check(const Product& p, Pool& pool, uint64_t seed, Forward forward) : p_(p), patches_(PATCHES) {
    const int64_t elements = (p.batch - 1) * p.stride_c + (p.m - 1) * p.ldc + p.n;
    const Block theirs(pool, p.stream, sizeof(float) * p.element_floats() * elements);
    good_ = theirs.data() && (!p.reads_c() || copy_like_c(p, theirs.data(), {p.c, p.ldc, p.stride_c})) &&
            forward(theirs.data()) == CUBLAS_STATUS_SUCCESS;
    std::mt19937_64 random(seed);
    for (Patch& at : patches_) {
      // The first patch is the far corner, where tiles are ragged.
      const auto among = [&](int64_t places) { return &at == &patches_[0] ? places - 1 : int64_t(random() % places); };
      at.product = among(p.batch), at.row = among(p.m - rows_ + 1), at.column = among(p.n - columns_ + 1);
      if (!is_output(at.row, at.column)) std::swap(at.row, at.column);
      at.a = fetch_a(at, p.a), at.b = fetch_b(at, p.b);
      if (p.reads_c()) at.c = fetch_c(at, p.c);
      if (p.bias) at.bias = fetch({p.bias, p.n}, 0, false, 0, at.column, 1, columns_);
      at.theirs = fetch_result(at, theirs.data());
    }
  }

  // After our launch. A check that could not be made is not counted.
  void finish() {
    if (p_.info && !factorised()) return;
    for (const Patch& at : patches_) {
      const Result ours = fetch_result(at, p_.c);
      if (!good_) return;
      for (int index = 0; index < rows_ * columns_; ++index) {
        const int i = index / columns_, j = index % columns_;
        if (!is_output(at.row + i, at.column + j)) continue;
        p_.solves() ? compare_residuals(at, i, j, ours) : compare_outputs(at, i, j, ours.c);
      }
    }
    const std::lock_guard lock(process_lock);
    Row& row = tally().row(p_, nullptr);
    ++row.checks;
    row.broken += ours_ > std::max({2e-6, 4 * cublas_, 2 * sequential_});  // as for the study's hard inputs
    row.error = std::max(row.error, ours_);
    row.cublas_error = std::max(row.cublas_error, cublas_);
  }

 private:
  static constexpr int64_t PATCHES = 8, SIDE = 16;
  using Number = std::complex<double>;

  static double size(Number z) { return std::abs(z.real()) + std::abs(z.imag()); }

  // Part of a matrix, on the host.
  struct Values {
    std::vector<float> floats;
    int64_t row_step, column_step;
    float imaginary_sign;  // 0 if they are real

    Number operator()(int64_t i, int64_t j) const {
      const float* const at = &floats[i * row_step + j * column_step];
      return {at[0], imaginary_sign ? imaginary_sign * at[1] : 0};
    }
  };

  // A product's outputs, or a solve's two factors.
  struct Result {
    Values a, b, c;
  };

  struct Patch {
    int64_t product, row, column;
    Values a, b, c, bias;
    Result theirs;
  };

  // An output in float64, and as FP32 adds its terms in order. `scale` is |alpha|·|A|·|B| + |beta·C| + |bias|.
  struct Sum {
    Number exact, sequential;
    double scale;
    bool may_overflow;
  };

  bool is_output(int64_t row, int64_t column) const {
    const bool triangle = p_.routine == Routine::syrk || factorises_;
    return !triangle || (p_.lower ? column <= row : column >= row);
  }

  Values fetch(const Matrices& from, int64_t product, bool transposed, int64_t row, int64_t column, int64_t rows,
               int64_t columns, bool conjugated = false) {
    const int width = p_.element_floats();
    if (transposed) std::swap(row, column), std::swap(rows, columns);
    Values values{std::vector<float>(width * rows * columns), width * columns, width,
                  (conjugated ? -1.0f : 1) * (width - 1)};
    if (transposed) std::swap(values.row_step, values.column_step);
    good_ = good_ &&
            copy_rows(values.floats.data(), width * columns,
                      from.data + width * (product * from.stride + row * from.ld + column), width * from.ld, rows,
                      width * columns, p_.stream, true) &&
            driver().cuStreamSynchronize(p_.stream) == CUDA_SUCCESS;
    return values;
  }

  Values fetch_a(const Patch& at, const float* a) {
    return fetch({a, p_.lda, p_.stride_a}, at.product, p_.trans_a, at.row, 0, rows_, p_.k, p_.conj_a);
  }
  Values fetch_b(const Patch& at, const float* b) {
    return fetch({b, p_.ldb, p_.stride_b}, at.product, p_.trans_b, 0, at.column, p_.k, columns_, p_.conj_b);
  }
  Values fetch_c(const Patch& at, const float* c) {
    return fetch({c, p_.ldc, p_.stride_c}, at.product, false, at.row, at.column, rows_, columns_);
  }
  Result fetch_result(const Patch& at, const float* c) {
    if (!p_.solves()) return {{}, {}, fetch_c(at, c)};
    return {factorises_ || !p_.on_left ? fetch_a(at, c) : at.a, factorises_ || p_.on_left ? fetch_b(at, c) : at.b};
  }

  bool factorised() {
    const int none = 0;
    const Values info = fetch({reinterpret_cast<float*>(p_.info), 1}, 0, false, 0, 0, 1, 1);
    return memcmp(info.floats.data(), &none, sizeof none) == 0;
  }

  template <class Term>
  static Sum add_up(int64_t begin, int64_t end, Term term, Number alpha, Number kept, Number bias) {
    Number exact = 0;
    std::complex<float> sequential = 0;
    double mass = 0;
    for (int64_t k = begin; k < end; ++k) {
      const auto [a, b] = term(k);
      const Number product = a * b;
      exact += product, sequential += std::complex<float>(product), mass += size(a) * size(b);
    }
    const double scale = size(alpha) * mass + size(kept) + size(bias);
    return {alpha * exact + kept + bias, alpha * Number(sequential) + kept + bias, scale,
            !(mass <= FLT_MAX && scale <= FLT_MAX)};
  }

  double error(Number got, const Sum& sum) const {
    const double underflow = (p_.element_floats() * p_.k * std::max(1.0, size(alpha_)) + 1) * double(FLT_TRUE_MIN);
    const double excess = size(got - sum.exact) - p_.element_floats() * underflow;
    return std::isnan(excess) ? INFINITY : excess > 0 ? excess / sum.scale : 0;
  }

  void compare_outputs(const Patch& at, int i, int j, const Values& ours) {
    const Number kept = p_.reads_c() ? Number(p_.beta, p_.beta_imaginary) * at.c(i, j) : 0;
    const auto term = [&](int64_t k) { return std::pair(at.a(i, k), at.b(k, j)); };
    const Sum sum = add_up(0, p_.k, term, alpha_, kept, p_.bias ? at.bias(0, j) : 0);
    if (!std::isfinite(size(sum.exact)) && std::isfinite(size(ours(i, j)))) ours_ = INFINITY;
    if (sum.may_overflow) return;
    ours_ = std::max(ours_, error(ours(i, j), sum));
    cublas_ = std::max(cublas_, error(at.theirs.c(i, j), sum));
    sequential_ = std::max(sequential_, error(sum.sequential, sum));
  }

  void compare_residuals(const Patch& at, int i, int j, const Result& ours) {
    const int64_t row = at.row + i, column = at.column + j;
    const int64_t diagonal = factorises_ ? std::min(row, column) : p_.on_left ? row : column;
    const bool forward = factorises_ || p_.on_left == p_.lower;
    const auto residual = [&](const Result& x) {
      const auto term = [&](int64_t k) {
        std::pair factors(x.a(i, k), x.b(k, j));
        if (k == diagonal && p_.unit_diagonal) (p_.on_left ? factors.first : factors.second) = 1;
        return factors;
      };
      return add_up(forward ? 0 : diagonal, forward ? diagonal + 1 : p_.k, term, 1, -alpha_ * at.c(i, j), 0);
    };
    const Sum theirs = residual(at.theirs);
    if (theirs.may_overflow) return;
    ours_ = std::max(ours_, error(0, residual(ours)));
    cublas_ = std::max(cublas_, error(0, theirs));
  }

  const Product& p_;
  const bool factorises_ = p_.routine == Routine::potrf;
  const Number alpha_{p_.alpha, p_.alpha_imaginary};
  const int64_t rows_ = std::min(p_.m, SIDE), columns_ = std::min(p_.n, SIDE);
  std::vector<Patch> patches_;
  bool good_;
  double ours_ = 0, cublas_ = 0, sequential_ = 0;
};

// Which call of this product it is, if that is one to check: the 1st, 2nd, 4th, 8th and so on. Otherwise 0.
inline uint64_t check_due(const Product& p) {
  if (!settings().check) return 0;
  const std::lock_guard lock(process_lock);
  const Row& row = tally().row(p, nullptr);
  return row.calls + 1 >= std::ldexp(1.0, row.checks) ? row.calls + 1 : 0;
}

}  // namespace preload
