// The library that `ridgepoint exec` preloads: every entry point of cuBLAS and cuBLASLt that multiplies matrices,
// and FP32's `syrk` and `trsm`. NVIDIA's headers declare those, so a wrong signature does not compile. Last come
// cuSOLVER's two for `potrf`. docs/exec.md says what is taken.
#include "forms.h"
#include "matmul.h"
#include "potrf.h"

using namespace preload;

#define WITH_64(FORM, name, ...) FORM(name, int, __VA_ARGS__) FORM(name##_64, int64_t, __VA_ARGS__)

#define EVERY_FORM(plain, stem, T, type)          \
  WITH_64(GEMM, plain, T, type)                   \
  WITH_64(STRIDED, stem##StridedBatched, T, type) \
  WITH_64(POINTERS, stem##Batched, T, type)

// clang-format off
EVERY_FORM(cublasSgemm_v2, cublasSgemm, float, CUDA_R_32F)
EVERY_FORM(cublasDgemm_v2, cublasDgemm, double, CUDA_R_64F)
EVERY_FORM(cublasHgemm, cublasHgemm, __half, CUDA_R_16F)
EVERY_FORM(cublasCgemm_v2, cublasCgemm, cuComplex, CUDA_C_32F)
EVERY_FORM(cublasCgemm3m, cublasCgemm3m, cuComplex, CUDA_C_32F)
EVERY_FORM(cublasZgemm_v2, cublasZgemm, cuDoubleComplex, CUDA_C_64F)
WITH_64(GEMM, cublasZgemm3m, cuDoubleComplex, CUDA_C_64F)
WITH_64(MIXED, cublasSgemmEx, float)
WITH_64(MIXED, cublasCgemmEx, cuComplex)
WITH_64(MIXED, cublasCgemm3mEx, cuComplex)
WITH_64(GEMM_EX, cublasGemmEx, cublasComputeType_t)
WITH_64(STRIDED_EX, cublasGemmStridedBatchedEx, cublasComputeType_t)
WITH_64(POINTERS_EX, cublasGemmBatchedEx, cublasComputeType_t)
WITH_64(GROUPED, cublasSgemmGroupedBatched, float, CUDA_R_32F)
WITH_64(GROUPED, cublasDgemmGroupedBatched, double, CUDA_R_64F)
WITH_64(GROUPED_EX, cublasGemmGroupedBatchedEx, cublasComputeType_t)
WITH_64(SYRK, cublasSsyrk_v2, float)
WITH_64(SYRKX, cublasSsyrkx, float)
WITH_64(TRSM, cublasStrsm_v2, float)
// clang-format on

extern "C" cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t how, const void* alpha,
                                         const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                                         cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                                         cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                                         const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                                         cudaStream_t stream) {
  const Real real = REAL_FUNCTION();
  Matmul call(real, handle, how, {a, a_layout}, {b, b_layout}, {c, c_layout}, {d, d_layout});
  return serve(
      d, [&] { return call.describe(); }, [&](Product& p) { return call.complete(p, alpha, beta, stream); },
      [&](void* out) {
        return real.entry(handle, how, alpha, a, a_layout, b, b_layout, beta, c == d ? out : c, c_layout, out, d_layout,
                          algorithm, workspace, workspace_bytes, stream);
      });
}

extern "C" int cusolverDnSpotrf(void* handle, int fill, int n, float* a, int lda, float* work, int floats, int* info) {
  const Real real = REAL_FUNCTION();
  return serve_potrf(real, {handle, fill, n, a, lda, info},
                     [&](void* out) { return real.entry(handle, fill, n, out, lda, work, floats, info); });
}

extern "C" int cusolverDnXpotrf(void* handle, void* options, int fill, int64_t n, Type type, void* a, int64_t lda,
                                Type compute, void* work, size_t bytes, void* host_work, size_t host_bytes, int* info) {
  const Real real = REAL_FUNCTION();
  const Potrf call{handle, fill, n, a, lda, info, type == CUDA_R_32F && compute == CUDA_R_32F};
  return serve_potrf(real, call, [&](void* out) {
    return real.entry(handle, options, fill, n, type, out, lda, compute, work, bytes, host_work, host_bytes, info);
  });
}
