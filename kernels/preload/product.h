// One call to cuBLAS in row-major terms, and the reasons to leave it there.
#pragma once

#include <cublasLt.h>

#include <algorithm>
#include <cmath>

#include "settings.h"
#include "sgemm.cuh"

namespace preload {

// Users read these in the summary and the trace. Null means that nothing is in the way.
using Reason = const char*;
inline constexpr Reason NOT_FP32 = "not FP32", TF32 = "TF32 allowed", PEDANTIC = "pedantic FP32 asked for",
                        OTHER_COMPUTE = "another compute type", ALGORITHM = "an algorithm chosen by number",
                        POINTER_BATCH = "a batch of pointers", DEVICE_SCALARS = "alpha or beta on the device",
                        EPILOGUE = "an epilogue that we lack", LAYOUT = "a layout that we lack",
                        INVALID = "invalid arguments", EMPTY = "nothing to multiply", NO_GAIN = "no gain at this size",
                        OBSERVING = "only observing", NO_GPU = "no supported GPU",
                        NO_CONTEXT = "no CUDA context in this thread yet", NO_KERNELS = "our kernels did not load",
                        DECLINED = "our kernels declined", FAILED = "our launch failed",
                        OVER_CAP = "workspace over --max-workspace", NO_MEMORY = "no memory for the workspace";

// A batch of row-major matrices, as stored.
struct Matrices {
  const float* data;
  int64_t ld, stride;
};

enum class Routine { gemm, syrk, trsm, potrf };

// `syrk` is a product of which one triangle is wanted. `trsm` is a product that is known: A·B = alpha·C, where one
// factor is a triangle, and the other is found in C's place. `potrf` is a known `syrk`, whose factor is a triangle and
// is found in C's place. Sizes and steps count elements, complex or real.
struct Product : SgemmArgs {
  cudaDataType type = CUDA_R_32F;  // of A
  Routine routine = Routine::gemm;
  Reason obstacle = nullptr;
  Matrices addend{};  // what beta multiplies, where that is not the output
  float alpha_imaginary = 0, beta_imaginary = 0;
  bool conj_a = false, conj_b = false;
  bool lower = false;                           // the triangle of C, or of trsm's factor as it is multiplied
  bool on_left = false, unit_diagonal = false;  // of trsm's triangle
  int* info = nullptr;                          // potrf's verdict, on the device

  Product() : SgemmArgs{SGEMM_INTERFACE_VERSION} {}

  bool is_complex() const { return type == CUDA_C_32F; }
  int element_floats() const { return is_complex() ? 2 : 1; }
  bool solves() const { return routine == Routine::trsm || routine == Routine::potrf; }
  bool reads_c() const { return beta != 0 || beta_imaginary != 0 || solves(); }
  const float* triangle() const { return on_left ? a : b; }

  // Each of the matrices' type.
  void read_scalars(const void* given_alpha, const void* given_beta) {
    const float *first = static_cast<const float*>(given_alpha), *second = static_cast<const float*>(given_beta);
    alpha = first[0], beta = second[0];
    if (is_complex()) alpha_imaginary = first[1], beta_imaginary = second[1];
  }

  double flops() const {
    if (routine == Routine::potrf) return std::floor(double(n) * n * n / 3);
    const double each = routine != Routine::gemm ? 1 : is_complex() || type == CUDA_C_64F ? 8 : 2;
    return std::min({batch, m, n, k}) > 0 ? each * batch * m * n * k : 0;
  }

  const char* routine_name() const {
    static constexpr const char* NAMES[] = {"gemm", "syrk", "trsm", "potrf"};
    return NAMES[int(routine)];
  }

  const char* type_name() const {
    // By number, since older toolkits lack some of the names.
    switch (int(type)) {
      case CUDA_R_32F:
        return obstacle == TF32 ? "tf32" : "fp32";
      case CUDA_R_16F:
        return "fp16";
      case CUDA_R_16BF:
        return "bf16";
      case CUDA_R_64F:
        return "fp64";
      case CUDA_C_32F:
        return "complex64";
      case CUDA_C_64F:
        return "complex128";
      case CUDA_R_8I:
        return "int8";
      case 28:
        return "fp8_e4m3";
      case 29:
        return "fp8_e5m2";
      case 33:
        return "fp4_e2m1";
      default:
        return "other";
    }
  }
};

inline bool is_single_precision(int type) { return type == CUDA_R_32F || type == CUDA_C_32F; }

inline bool is_operation(int operation) { return operation >= CUBLAS_OP_N && operation <= CUBLAS_OP_C; }

// For FP32 data: whether the program wants other arithmetic than the default. Lt has no math mode.
inline Reason arithmetic_obstacle(int compute, int math_mode = CUBLAS_DEFAULT_MATH) {
  constexpr int BF16X9 = 4, FP64_EMULATION = 8;  // neither lowers an FP32 product's accuracy
  const int mode = math_mode & ~(BF16X9 | FP64_EMULATION | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  if (compute == CUBLAS_COMPUTE_32F_PEDANTIC || mode == CUBLAS_PEDANTIC_MATH) return PEDANTIC;
  if (compute != CUBLAS_COMPUTE_32F && compute != CUBLAS_COMPUTE_32F_FAST_TF32) return OTHER_COMPUTE;
  if (mode == CUBLAS_TENSOR_OP_MATH) return OTHER_COMPUTE;
  const bool chosen = compute == CUBLAS_COMPUTE_32F_FAST_TF32 || mode == CUBLAS_TF32_TENSOR_OP_MATH;
  const std::string& overridden = settings().tf32_override;
  return overridden == "1" || (chosen && overridden != "0") ? TF32 : nullptr;
}

// Whatever is doubtful stays with cuBLAS, so that its error, or its tolerance, is what the program meets.
inline Reason operand_obstacle(const Product& p) {
  if (p.lda < (p.trans_a ? p.m : p.k) || p.ldb < (p.trans_b ? p.k : p.n) || p.ldc < p.n) return INVALID;
  if (p.alpha == 0 && p.alpha_imaginary == 0) return EMPTY;  // A and B must not be read
  if (!p.a || !p.b || !p.c) return INVALID;
  for (const float* pointer : std::initializer_list<const float*>{p.a, p.b, p.c, p.bias}) {
    if (reinterpret_cast<uintptr_t>(pointer) % (sizeof(float) * p.element_floats())) return INVALID;
  }
  if (p.routine == Routine::potrf) return nullptr;
  if (p.routine == Routine::trsm ? p.c == p.triangle() : p.c == p.a || p.c == p.b) return LAYOUT;
  return p.batch > 1 && (p.stride_a < 0 || p.stride_b < 0 || p.stride_c <= 0) ? LAYOUT : nullptr;
}

}  // namespace preload
