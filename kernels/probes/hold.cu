// Holds a stream until the host has queued the work behind it, so that launch cost stays out of a timed span.
#include <cuda_runtime.h>

#include <cstdint>

__device__ uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A launcher that synchronises would wait for ever, hence the timeout.
__global__ void hold(const volatile int* released, volatile int* timed_out, uint64_t timeout_ns) {
  const uint64_t start = nanoseconds();
  while (!*released) {
    if (nanoseconds() - start > timeout_ns) {
      *timed_out = 1;
      return;
    }
  }
}

// `flags` is pinned host memory: the host sets flags[0] to release, and finds flags[1] set after a timeout.
extern "C" int ridgepoint_hold(int* flags, uint64_t timeout_ns, cudaStream_t stream) {
  hold<<<1, 1, 0, stream>>>(flags, flags + 1, timeout_ns);
  return cudaGetLastError();
}

__global__ void stamp(uint64_t* time) { *time = nanoseconds(); }

// Writes the card's own clock to pinned host memory: a second opinion on the events, which owes nothing to their API.
extern "C" int ridgepoint_stamp(uint64_t* time, cudaStream_t stream) {
  stamp<<<1, 1, 0, stream>>>(time);
  return cudaGetLastError();
}

__global__ void between_launches() {}

// The least that any launch takes.
extern "C" int ridgepoint_nothing(cudaStream_t stream) {
  between_launches<<<1, 1, 0, stream>>>();
  return cudaGetLastError();
}
