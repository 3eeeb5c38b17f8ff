// --check: patches of one product in float64, against our result and against cuBLAS's for the same call.
#pragma once

#include <cfloat>
#include <cmath>
#include <random>
#include <vector>

#include "tally.h"
#include "workspace.h"

namespace preload {

class Check {
 public:
  // Before our launch. `forward` makes the program's own call to cuBLAS, with its output elsewhere.
  template <class Forward>
  Check(const Product& p, const Pool& pool, uint64_t seed, Forward forward) : p_(p), patches_(PATCHES) {
    const Block theirs(pool, p.stream, sizeof(float) * ((p.batch - 1) * p.stride_c + (p.m - 1) * p.ldc + p.n));
    good_ = theirs.data() && (p.beta == 0 || copy_like_c(p, theirs.data(), {p.c, p.ldc, p.stride_c})) &&
            forward(theirs.data()) == CUBLAS_STATUS_SUCCESS;
    std::mt19937_64 random(seed);
    for (Patch& at : patches_) {
      // The first patch is the far corner, where tiles are ragged.
      const auto among = [&](int64_t places) { return &at == &patches_[0] ? places - 1 : int64_t(random() % places); };
      const int64_t i = among(p.batch), row = among(p.m - rows_ + 1), column = among(p.n - columns_ + 1);
      const float *a = p.a + i * p.stride_a, *b = p.b + i * p.stride_b;
      at.offset = i * p.stride_c + row * p.ldc + column;
      at.a = p.trans_a ? fetch(a + row, p.lda, p.k, rows_) : fetch(a + row * p.lda, p.lda, rows_, p.k);
      at.b = p.trans_b ? fetch(b + column * p.ldb, p.ldb, columns_, p.k) : fetch(b + column, p.ldb, p.k, columns_);
      if (p.beta != 0) at.c = fetch(p.c + at.offset, p.ldc, rows_, columns_);
      if (p.bias) at.bias = fetch(p.bias + column, columns_, 1, columns_);
      if (good_) at.theirs = fetch(theirs.data() + at.offset, p.ldc, rows_, columns_);
    }
  }

  // After our launch. A check that could not be made is not counted.
  void finish() {
    for (const Patch& at : patches_) {
      const std::vector<float> ours = fetch(p_.c + at.offset, p_.ldc, rows_, columns_);
      if (!good_) return;
      for (int i = 0; i < rows_ * columns_; ++i) compare(at, i / columns_, i % columns_, ours[i], at.theirs[i]);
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

  struct Patch {
    int64_t offset;  // in C
    std::vector<float> a, b, c, bias, theirs;
  };

  std::vector<float> fetch(const float* from, int64_t ld, int64_t rows, int64_t columns) {
    std::vector<float> values(rows * columns);
    good_ = good_ && copy_rows(values.data(), columns, from, ld, rows, columns, p_.stream, true) &&
            driver().cuStreamSynchronize(p_.stream) == CUDA_SUCCESS;
    return values;
  }

  // Errors are shares of |alpha|·|A|·|B| + |beta·C| + |bias|.
  void compare(const Patch& at, int row, int column, float ours, float theirs) {
    double sum = 0, mass = 0;
    float sequential = 0;
    for (int64_t i = 0; i < p_.k; ++i) {
      const double term = double(at.a[p_.trans_a ? i * rows_ + row : row * p_.k + i]) *
                          at.b[p_.trans_b ? column * p_.k + i : i * columns_ + column];
      sum += term, mass += std::abs(term), sequential += float(term);
    }
    const double kept = p_.beta != 0 ? double(p_.beta) * at.c[row * columns_ + column] : 0;
    const double bias = p_.bias ? at.bias[column] : 0, exact = p_.alpha * sum + kept + bias;
    const double scale = std::abs(p_.alpha) * mass + std::abs(kept) + std::abs(bias);
    if (!std::isfinite(exact) && std::isfinite(ours)) ours_ = INFINITY;
    if (!(mass <= FLT_MAX && scale <= FLT_MAX)) return;  // FP32 may overflow here
    const double underflow = (p_.k * std::max(1.0f, std::abs(p_.alpha)) + 1) * double(FLT_TRUE_MIN);
    const auto error = [&](double got) {
      const double excess = std::abs(got - exact) - underflow;
      return std::isnan(got) ? INFINITY : excess > 0 ? excess / scale : 0;
    };
    ours_ = std::max(ours_, error(ours));
    cublas_ = std::max(cublas_, error(theirs));
    sequential_ = std::max(sequential_, error(p_.alpha * double(sequential) + kept + bias));
  }

  const Product& p_;
  const int64_t rows_ = std::min(p_.m, SIDE), columns_ = std::min(p_.n, SIDE);
  std::vector<Patch> patches_;
  bool good_;
  double ours_ = 0, cublas_ = 0, sequential_ = 0;
};

// Which call of this product it is, if that is one to check: the 1st, 2nd, 4th, 8th and so on. Otherwise 0.
inline uint64_t check_due(const Product& p) {
  if (!settings().check || is_capturing(p.stream)) return 0;
  const std::lock_guard lock(process_lock);
  const Row& row = tally().row(p, nullptr);
  return row.calls + 1 >= std::ldexp(1.0, row.checks) ? row.calls + 1 : 0;
}

}  // namespace preload
