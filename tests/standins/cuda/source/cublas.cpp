// Stand-in for cuBLAS: its version, the column-major product that the TF32 yardstick asks for, and cuBLASLt.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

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

// cuBLASLt: column-major products of any layout and batch, in FP32, FP16, BF16 and FP8.
namespace {
enum { FP32 = 0, FP16 = 2, BF16 = 14, FP8 = 28, NOT_SUPPORTED = 15 };

// A layout, a product's description or a preference. Attributes are kept by their numbers.
struct Object {
  int64_t type, rows, cols, ld, attributes[8];
};

float decode(unsigned bits, int exponent_bits, int fraction_bits) {
  const int exponent = bits >> fraction_bits & (1 << exponent_bits) - 1, bias = (1 << exponent_bits - 1) - 1;
  const float size = ldexpf((bits & (1 << fraction_bits) - 1) + (!!exponent << fraction_bits),
                            (exponent ? exponent : 1) - bias - fraction_bits);
  return bits >> exponent_bits + fraction_bits ? -size : size;
}

float load(const void* data, const Object& layout, int64_t product, int64_t row, int64_t col) {
  const int64_t index = product * layout.attributes[6] + row + col * layout.ld;
  if (layout.type == FP32) return static_cast<const float*>(data)[index];
  if (layout.type == FP8) return decode(static_cast<const uint8_t*>(data)[index], 4, 3);
  const unsigned bits = static_cast<const uint16_t*>(data)[index];
  return layout.type == FP16 ? decode(bits, 5, 10) : decode(bits, 8, 7);
}

uint16_t narrowed(float value, int exponent_bits, int fraction_bits) {
  const int lowest = 2 - (1 << exponent_bits - 1), exponent = value ? std::max(ilogbf(value), lowest) : lowest;
  const int size = (exponent - lowest << fraction_bits) + lrintf(ldexpf(fabsf(value), fraction_bits - exponent));
  return (value < 0) << 15 | size;
}

int create(Object** object, Object content = {}) { return *object = new Object(content), 0; }
int destroy(Object* object) { return delete object, 0; }
int set(Object* object, int number, const void* value, size_t size) {
  return memcpy(&object->attributes[number], value, size), 0;
}
}  // namespace

extern "C" {
int cublasLtCreate() { return 0; }
int cublasLtMatmulDescCreate(Object** object) { return create(object); }
int cublasLtMatmulPreferenceCreate(Object** object) { return create(object); }
int cublasLtMatrixLayoutCreate(Object** object, int type, int64_t rows, int64_t cols, int64_t ld) {
  return create(object, {type, rows, cols, ld});
}
int cublasLtMatmulDescDestroy(Object* object) { return destroy(object); }
int cublasLtMatmulPreferenceDestroy(Object* object) { return destroy(object); }
int cublasLtMatrixLayoutDestroy(Object* object) { return destroy(object); }
int cublasLtMatmulDescSetAttribute(Object* o, int n, void* value, size_t size) { return set(o, n, value, size); }
int cublasLtMatmulPreferenceSetAttribute(Object* o, int n, void* value, size_t size) { return set(o, n, value, size); }
int cublasLtMatrixLayoutSetAttribute(Object* o, int n, void* value, size_t size) { return set(o, n, value, size); }

int cublasLtMatmulAlgoGetHeuristic(void*, Object* product, Object* a, Object*, Object*, Object*, Object*, int, void*,
                                   int* found) {
  const bool aligned_tn = product->attributes[3] && !product->attributes[4] && a->ld % 16 == 0;
  return a->type == FP8 && !aligned_tn ? NOT_SUPPORTED : (*found = 1, 0);
}

int cublasLtMatmul(void*, Object* product, float*, void* a, Object* in_a, void* b, Object* in_b, float*, void*, Object*,
                   void* d, Object* in_d) {
  const bool trans_a = product->attributes[3], trans_b = product->attributes[4];
  for (int64_t item = 0; item < in_d->attributes[5]; ++item) {
    for (int64_t index = 0; index < in_d->rows * in_d->cols; ++index) {
      const int64_t i = index % in_d->rows, j = index / in_d->rows, at = item * in_d->attributes[6] + i + j * in_d->ld;
      float sum = 0;
      for (int64_t step = 0; step < (trans_a ? in_a->rows : in_a->cols); ++step) {
        sum += (trans_a ? load(a, *in_a, item, step, i) : load(a, *in_a, item, i, step)) *
               (trans_b ? load(b, *in_b, item, j, step) : load(b, *in_b, item, step, j));
      }
      if (in_d->type == FP32) static_cast<float*>(d)[at] = sum;
      if (in_d->type == FP16) static_cast<uint16_t*>(d)[at] = narrowed(sum, 5, 10);
      if (in_d->type == BF16) static_cast<uint16_t*>(d)[at] = narrowed(sum, 8, 7);
    }
  }
  return 0;
}
}
