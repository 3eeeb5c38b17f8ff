// Seeded inputs, uniform in ±1, made on the device. Zeros or patterns would draw less power and run faster.
#include "sgemm.cuh"

constexpr int THREADS = 256;

__global__ void fill_uniform(float* data, int64_t rows, int64_t cols, int64_t stride, uint64_t seed) {
  const int64_t index = int64_t{blockIdx.x} * THREADS + threadIdx.x;
  if (index >= rows * cols) return;
  uint64_t bits = (seed << 40) + index;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15ull + 1;
  data[index / cols * stride + index % cols] = static_cast<int32_t>(bits >> 32) * 0x1p-31f;
}

extern "C" int ridgepoint_fill(float* data, int64_t rows, int64_t cols, int64_t stride, uint64_t seed,
                               cudaStream_t stream) {
  fill_uniform<<<ceil_div(rows * cols, THREADS), THREADS, 0, stream>>>(data, rows, cols, stride, seed);
  return cudaGetLastError();
}
