// Whether a call is worth taking.
#pragma once

#include <cmath>

#include "product.h"

namespace preload {

// Twice what taking a call costs the host beyond cuBLAS's own launch. A program that waits for the host pays that in
// full, and gains nothing.
constexpr double LEAST_MICROSECONDS_SAVED = 20;
constexpr double QUICKEST_KERNEL_MICROSECONDS = 6;

// Below these, cuSOLVER is as fast as we are. It is far faster for the triangle that is the upper one by rows.
constexpr int64_t LEAST_UPPER_POTRF = 7168, LEAST_LOWER_POTRF = 256;

// cuBLAS's time as a sum: a start, multiples of what the math and the bytes take at the card's best, and waits along K.
struct CublasModel {
  double start, math, operands, output, root_k, k;
};

// benchmarks/fit_cublas.py prints these.
constexpr CublasModel GEMM_MODEL{10.6, 1.08, 0.461, 1.32, 0.0918, 0};
constexpr CublasModel COMPLEX_MODEL{7.18, 0.978, 0.31, 1.04, 0.112, 0};
constexpr CublasModel SYRK_MODEL{13.6, 0.7, 0, 2.78, 0, 0.0728};
constexpr CublasModel TRSM_RIGHT_MODEL{0.0947, 1.99, 4.53, 11.4, 0, 0.108};
constexpr CublasModel TRSM_LEFT_MODEL{0, 1.13, 18.4, 0, 0, 0.203};

constexpr CublasModel AT_FULL_BANDWIDTH{7, 0, 1, 1, 0, 0};

inline CublasModel model_of(const Product& p) {
  if (p.routine == Routine::trsm) return p.on_left ? TRSM_LEFT_MODEL : TRSM_RIGHT_MODEL;
  if (p.routine == Routine::syrk) return SYRK_MODEL;
  // Past a vector, cuBLAS streams a matrix as fast as anything can. On batches of thin, short products it is often
  // faster than we are, and our own estimates are poor.
  const int64_t thin = std::min(p.m, p.n);
  if (thin == 1 || (p.batch > 1 && thin <= 48 && p.k <= 128)) return AT_FULL_BANDWIDTH;
  return p.is_complex() ? COMPLEX_MODEL : GEMM_MODEL;
}

inline double cublas_microseconds(const Product& p) {
  const auto padding = [](int64_t side, int step) { return double(ceil_div(side, step) * step) / side; };
  const double math = p.flops() * padding(p.m, 32) * padding(p.n, 32) * padding(p.k, 8) / settings().card.cublas_flops;
  const double m = p.m, n = p.n, k = p.k, each = 4.0 * p.element_floats() * p.batch / settings().card.bandwidth;
  const CublasModel model = model_of(p);
  return model.start + model.math * math + each * (model.operands * (m + n) * k + model.output * m * n) +
         model.root_k * std::sqrt(k) + model.k * k;
}

inline bool gains(const Product& p, double our_microseconds) {
  if (settings().force) return true;
  if (p.routine == Routine::potrf) return p.n >= (p.lower ? LEAST_LOWER_POTRF : LEAST_UPPER_POTRF);
  const double least_gain = p.routine == Routine::gemm ? 1.12 : 1.25;  // the others' models are rougher
  const double copied = p.addend.data ? 8.0 * p.element_floats() * p.batch * p.m * p.n : 0;
  const double ours = our_microseconds + (copied ? 3 + 1.4 * copied / settings().card.bandwidth : 0);
  return our_microseconds > 0 && std::max(least_gain * ours, ours + LEAST_MICROSECONDS_SAVED) < cublas_microseconds(p);
}

// Settles small products before anything is asked of CUDA or of our kernels.
inline bool might_gain(const Product& p) { return gains(p, QUICKEST_KERNEL_MICROSECONDS); }

}  // namespace preload
