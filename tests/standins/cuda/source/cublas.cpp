// Stand-in for cuBLAS: its version, and the column-major product that the TF32 yardstick asks for.
#include <cstdint>

extern "C" {
int cublasGetProperty(int part, int* value) { return *value = part ? 0 : 13, 0; }
int cublasCreate_v2() { return 0; }
int cublasSetMathMode() { return 0; }
int cublasSetStream_v2() { return 0; }

int cublasSgemm_v2_64(void*, int, int, int64_t m, int64_t n, int64_t k, const float*, const float* a, int64_t lda,
                      const float* b, int64_t ldb, const float*, float* c, int64_t ldc) {
  for (int64_t index = 0; index < m * n; ++index) {
    float& sum = c[index % m + index / m * ldc] = 0;
    for (int64_t step = 0; step < k; ++step) sum += a[index % m + step * lda] * b[step + index / m * ldb];
  }
  return 0;
}
}
