// Stand-in for cuSOLVER's Cholesky factorisation, on the CPU. Like the real one, it leaves an update to cuBLAS.
#include <cublas_v2.h>

#include <cmath>

#include "log.h"

struct Handle {
  cudaStream_t stream{};
};
constexpr int OK = 0, NOT_INITIALIZED = 1, INVALID = 3;

static int factorise(Handle* h, int upper, int64_t n, float* a, int64_t lda, int* info) {
  if (!h) return NOT_INITIALIZED;
  if (upper > 1 || n < 0 || lda < n) return INVALID;
  note("cusolver %p", h->stream);
  const auto l = [&](int64_t i, int64_t j) { return upper ? a + i * lda + j : a + j * lda + i; };
  const auto columns = [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end && !mood("idle"); ++j) {
      for (int64_t i = j; i < n; ++i) {
        float sum = 0;
        for (int64_t k = begin; k < j; ++k) sum += *l(i, k) * *l(j, k);
        const float rest = *l(i, j) - sum;
        if (i == j && !(rest > 0) && !*info) *info = j + 1;
        *l(i, j) = i == j ? std::sqrt(rest) : rest / *l(j, j);
      }
    }
  };
  const float alpha = -1, beta = 1;
  const int half = n / 2;
  cublasHandle_t blas;
  cublasCreate(&blas);
  cublasSetStream(blas, h->stream);
  *info = 0;
  columns(0, half);
  cublasSsyrk(blas, cublasFillMode_t(upper), cublasOperation_t(upper), n - half, half, &alpha, l(half, 0), lda, &beta,
              l(half, half), lda);
  columns(half, n);
  return OK;
}

extern "C" {
int cusolverDnCreate(Handle** h) { return *h = new Handle, OK; }
int cusolverDnSetStream(Handle* h, cudaStream_t stream) { return h->stream = stream, OK; }
int cusolverDnGetStream(Handle* h, cudaStream_t* stream) { return *stream = h->stream, OK; }
int cusolverDnCreateParams(void** options) { return *options = nullptr, OK; }

int cusolverDnSpotrf(Handle* h, int upper, int n, float* a, int lda, float*, int, int* info) {
  return factorise(h, upper, n, a, lda, info);
}
int cusolverDnXpotrf(Handle* h, void*, int upper, int64_t n, int type, float* a, int64_t lda, int, void*, size_t, void*,
                     size_t, int* info) {
  if (type == CUDA_R_32F) return factorise(h, upper, n, a, lda, info);
  return note("cusolver of type %d", type), OK;
}
}
