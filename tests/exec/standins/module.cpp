// A compiled user of cuBLAS: an extension module, and with PROGRAM a program.
#include <cublas_v2.h>

extern "C" int multiply() {
  cublasHandle_t handle;
  cublasCreate(&handle);
  const float a[] = {1, 2}, b[] = {3, 4}, one = 1;
  float c = 100;
  const int status = cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &one, a, 1, b, 2, &one, &c, 1);
  return status ? -status : c;
}

#ifdef PROGRAM
int main() { return multiply(); }
#endif
