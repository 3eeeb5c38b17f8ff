// Plain reads: the bandwidth of each level of memory, and the flush that evicts L2 without dirtying it.
#include "sgemm.cuh"

constexpr int THREADS = 256, LOADS = 8;
constexpr int64_t CHUNK = THREADS * LOADS;

__device__ void keep(unsigned mixed, unsigned* sink) {
  if (mixed == 0x9e3779b9u) *sink = mixed;  // all but never true, yet the compiler must do the loads
}

__device__ unsigned mix(uint4 value) { return value.x ^ value.y ^ value.z ^ value.w; }

// Block b reads chunk b % chunks, past L1.
__global__ void __launch_bounds__(THREADS) read_chunks(const uint4* data, int64_t count, unsigned* sink) {
  const int64_t first = blockIdx.x % static_cast<unsigned>(ceil_div(count, CHUNK)) * CHUNK + threadIdx.x;
  unsigned mixed = 0;
#pragma unroll
  for (int i = 0; i < LOADS; ++i) mixed ^= mix(__ldcg(data + min(first + i * THREADS, count - 1)));
  keep(mixed, sink);
}

// Every block reads the first chunk again and again, from L1. The address moves so that no load is lifted out.
__global__ void __launch_bounds__(THREADS) reread_chunk(const uint4* data, int repeats, unsigned* sink) {
  unsigned mixed = 0;
#pragma unroll 1
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const uint4* from = data + (threadIdx.x + repeat * 32) % THREADS;
#pragma unroll
    for (int i = 0; i < LOADS; ++i) mixed ^= mix(__ldca(from + i * THREADS));
  }
  keep(mixed, sink);
}

// Reads `bytes`, rounded up to 16, `passes` times over.
extern "C" int ridgepoint_read(const uint4* data, int64_t bytes, int passes, unsigned* sink, cudaStream_t stream) {
  const int64_t count = ceil_div(bytes, int64_t{sizeof(uint4)});
  read_chunks<<<ceil_div(count, CHUNK) * passes, THREADS, 0, stream>>>(data, count, sink);
  return cudaGetLastError();
}

// `data` holds at least 32 KiB.
extern "C" int ridgepoint_l1_roof(const uint4* data, int blocks, int repeats, unsigned* sink, cudaStream_t stream,
                                  double* bytes) {
  *bytes = double{CHUNK} * sizeof(uint4) * blocks * repeats;
  reread_chunk<<<blocks, THREADS, 0, stream>>>(data, repeats, sink);
  return cudaGetLastError();
}
