// Two math warpgroups take turns at the tensor cores, so that one splits B while the other multiplies. Left to
// themselves, they drift until both split at once.
#pragma once

namespace k9 {

struct Turns {
  static constexpr int FIRST_BARRIER = 2;  // __syncthreads and Shared::share_peaks have the two before
  int group;

  __device__ explicit Turns(int warp) : group(warp / 4) {
    if (group == 1) pass();
  }
  __device__ void await() const { asm volatile("bar.sync %0, 256;" ::"r"(FIRST_BARRIER + group) : "memory"); }
  __device__ void pass() const { asm volatile("bar.arrive %0, 256;" ::"r"(FIRST_BARRIER + 1 - group) : "memory"); }
};

// Where products are over long before the other warpgroup has split, there is nothing to order.
struct NoTurns {
  __device__ explicit NoTurns(int = 0) {}
  __device__ void await() const {}
  __device__ void pass() const {}
};

}  // namespace k9
