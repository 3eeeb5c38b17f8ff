// Ways to keep the compiler from trading registers against instructions where it trades badly.
#pragma once

#include <cstdint>

// Hides where an address came from. Otherwise every access's own address is lifted out of the loop, and they spill.
__device__ inline uint32_t opaque(uint32_t address) {
  asm volatile("" : "+r"(address));
  return address;
}

__device__ inline const float* opaque(const float* address) {
  asm volatile("" : "+l"(address));
  return address;
}

// Keeps a value in a register, where ptxas would compute it again in every pass of a loop. Each lane shuffles the value
// to itself, so the whole warp must call this.
__device__ inline uint32_t pinned(uint32_t value) { return __shfl_sync(~0u, value, threadIdx.x % 32); }
