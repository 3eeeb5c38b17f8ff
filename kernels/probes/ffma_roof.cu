// The FFMA roof: independent chains of FMAs on registers, and nothing else.
#include <cuda_runtime.h>

constexpr int THREADS = 256, CHAINS = 16, UNROLL = 32;

__global__ void __launch_bounds__(THREADS) ffma_chains(int iterations, float factor, float* sink) {
  float chains[CHAINS];
#pragma unroll
  for (int i = 0; i < CHAINS; ++i) chains[i] = threadIdx.x + i;
#pragma unroll 1
  for (int iteration = 0; iteration < iterations; ++iteration) {
#pragma unroll
    for (int i = 0; i < UNROLL * CHAINS; ++i) chains[i % CHAINS] = fmaf(chains[i % CHAINS], factor, 0.37f);
  }
  float total = 0.0f;
#pragma unroll
  for (float chain : chains) total += chain;
  if (total == -1.0f) *sink = total;  // never true, yet the compiler must do the work
}

extern "C" int ridgepoint_ffma_roof(int blocks, int iterations, float* sink, cudaStream_t stream, double* flops) {
  *flops = 2.0 * UNROLL * CHAINS * THREADS * blocks * iterations;
  ffma_chains<<<blocks, THREADS, 0, stream>>>(iterations, 0.999f, sink);
  return cudaGetLastError();
}
