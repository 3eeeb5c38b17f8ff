// k0: cuBLAS, the baseline. Pedantic math keeps it in true FP32; the harness also sets NVIDIA_TF32_OVERRIDE=0.
#include <cublas_v2.h>

#include <map>

#include "sgemm.cuh"

// A handle belongs to one device, and its stream is state, so each thread keeps its own.
static cublasStatus_t current_handle(cublasHandle_t& handle) {
  thread_local std::map<int, cublasHandle_t> handles;
  int device = 0;
  cudaGetDevice(&device);
  if (!handles.count(device)) {
    if (const cublasStatus_t status = cublasCreate(&handle)) return status;
    if (const cublasStatus_t status = cublasSetMathMode(handle, CUBLAS_PEDANTIC_MATH)) return status;
    handles[device] = handle;
  }
  handle = handles[device];
  return CUBLAS_STATUS_SUCCESS;
}

// cuBLAS is column-major, and a row-major C = A·B is the column-major Cᵀ = Bᵀ·Aᵀ.
static cublasStatus_t multiply(cublasHandle_t handle, const SgemmArgs& args) {
  const cublasOperation_t on_a = args.trans_a ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t on_b = args.trans_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  if (args.batch == 1) {
    return cublasSgemm_64(handle, on_b, on_a, args.n, args.m, args.k, &args.alpha, args.b, args.ldb, args.a, args.lda,
                          &args.beta, args.c, args.ldc);
  }
  return cublasSgemmStridedBatched_64(handle, on_b, on_a, args.n, args.m, args.k, &args.alpha, args.b, args.ldb,
                                      args.stride_b, args.a, args.lda, args.stride_a, &args.beta, args.c, args.ldc,
                                      args.stride_c, args.batch);
}

// SGEMM has no bias, and adding one in a second pass would handicap the baseline.
SGEMM_LAUNCHER_WITH(SGEMM_TRANSPOSES | SGEMM_BATCHES, args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  cublasHandle_t handle;
  cublasStatus_t status = current_handle(handle);
  if (!status) status = cublasSetStream(handle, args.stream);
  if (!status) status = multiply(handle, args);
  return status ? plan.fail(cublasGetStatusString(status)) : SgemmStatus::ok;
}
