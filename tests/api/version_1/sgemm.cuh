// The launcher interface: row-major FP32 C = alpha·A·B + beta·C. docs/own-kernels.md walks through it.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>

// Later versions only append fields.
constexpr int32_t SGEMM_INTERFACE_VERSION = 1;

struct SgemmArgs {
  int32_t version;
  bool plan_only;         // fill in the plan and launch nothing; pointers show alignment, but may not be read
  bool portable;          // take the path that Ampere and Ada would, even on Hopper
  int64_t m, n, k;        // each at least 1
  int64_t lda, ldb, ldc;  // elements from one row to the next
  float alpha, beta;      // when beta is 0, C may hold anything, NaN included
  const float* a;
  const float* b;
  float* c;
  cudaStream_t stream;  // all work goes here
  void* workspace;      // 256-byte aligned, owned by the caller, holding garbage
  size_t workspace_bytes;
};

enum class SgemmStatus : int32_t { ok, declined, failed };
enum class Accuracy : int32_t { fp32, tf32 };
enum class Unit : int32_t { ffma, tensor_fp16, tensor_tf32 };

// What a launcher says about itself and about one problem. The caller zeroes it.
struct SgemmPlan {
  size_t workspace_bytes;
  Accuracy accuracy;
  Unit unit;               // whose roof the kernel is held against
  int32_t products;        // products on that unit for each FP32 product; 0 means 1
  bool has_portable_path;  // `portable` changes what runs on Hopper
  float loads_per_fma;     // operand loads for each FMA of the inner loop, as the tiling implies; 0 if unstated
  char path[64];           // which of its code paths takes this problem
  char reason[192];

  template <class... Values>
  void name_path(const char* format, Values... values) {
    if constexpr (sizeof...(values) == 0) {
      snprintf(path, sizeof path, "%s", format);
    } else {
      snprintf(path, sizeof path, format, values...);
    }
  }

  SgemmStatus decline(const char* why) {
    snprintf(reason, sizeof reason, "%s", why);
    return SgemmStatus::declined;
  }

  SgemmStatus fail(const char* why) {
    snprintf(reason, sizeof reason, "%s", why);
    return SgemmStatus::failed;
  }

  // The launcher's last word: by default, whether its launches were accepted.
  SgemmStatus launched(cudaError_t error = cudaGetLastError()) {
    return error == cudaSuccess ? SgemmStatus::ok : fail(cudaGetErrorString(error));
  }
};

// Opens the file's one launcher. The build chooses the exported name, so that one file can be linked many times.
#define SGEMM_LAUNCHER(args, plan)                                                                        \
  static SgemmStatus sgemm_launcher(const SgemmArgs&, SgemmPlan&);                                        \
  extern "C" SgemmStatus SGEMM_SYMBOL(const SgemmArgs* given, SgemmPlan* answer) {                        \
    if (given->version < SGEMM_INTERFACE_VERSION) return answer->fail("the caller's interface is older"); \
    return sgemm_launcher(*given, *answer);                                                               \
  }                                                                                                       \
  static SgemmStatus sgemm_launcher(const SgemmArgs& args, SgemmPlan& plan)

template <class T, class U>
__host__ __device__ constexpr T ceil_div(T value, U step) {
  return (value + step - 1) / step;
}

// Writes one output. C is not read when beta is 0, so that a NaN in it cannot spread.
__device__ inline void store_scaled(float* c, float sum, float alpha, float beta) {
  *c = beta == 0.0f ? alpha * sum : alpha * sum + beta * *c;
}
