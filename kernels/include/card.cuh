// What a launcher needs to know about the current GPU.
#pragma once

#include "sgemm.cuh"

namespace {

struct Card {
  int sms = 1;
  bool hopper = false;  // and the caller allows Hopper's own instructions

  // Without a GPU the queries fail and the defaults stand, which is enough to fill in a plan.
  explicit Card(const SgemmArgs& args) {
    int device = 0, major = 0;
    if (cudaGetDevice(&device) != cudaSuccess) return;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    hopper = major == 9 && !args.portable;
  }
};

// Whether every row of a matrix starts and ends on a 16-byte boundary.
inline bool rows_are_aligned(const float* first, int64_t columns, int64_t ld) {
  return reinterpret_cast<uintptr_t>(first) % 16 == 0 && columns % 4 == 0 && ld % 4 == 0;
}

}  // namespace
