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

SGEMM_LAUNCHER(args, plan) {
  if (args.plan_only) return SgemmStatus::ok;
  cublasHandle_t handle;
  cublasStatus_t status = current_handle(handle);
  if (!status) status = cublasSetStream(handle, args.stream);
  // cuBLAS is column-major, and a row-major C = A·B is the column-major Cᵀ = Bᵀ·Aᵀ.
  if (!status) {
    status = cublasSgemm_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, args.n, args.m, args.k, &args.alpha, args.b, args.ldb,
                            args.a, args.lda, &args.beta, args.c, args.ldc);
  }
  return status ? plan.fail(cublasGetStatusString(status)) : SgemmStatus::ok;
}
