// How a piece's sums leave the registers.
#pragma once

#include "store_output.cuh"
#include "tile.cuh"

namespace {

// A window of C, or a slot of the workspace.
struct Destination {
  float* first;
  int64_t ld;
  int rows, columns;
  float alpha, beta;
  const float* bias;  // of its first column, or null
};

__device__ inline float4 scaled_run(const float* run, float alpha) {
  return {alpha * run[0], alpha * run[1], alpha * run[2], alpha * run[3]};
}

// For aligned rows, one group and beta = 0. No warp waits for another, so some multiply while others write.
template <class T>
__device__ inline void write_directly(const float (&sums)[T::TM][T::TN], const Destination& to, const Seat<T>& seat) {
  const int rows = to.rows - T::row(seat.m, 0), columns = to.columns - T::column(seat.n, 0);
  float* const corner = to.first + T::row(seat.m, 0) * to.ld + T::column(seat.n, 0);
  float bias[T::TN];
#pragma unroll
  for (int j = 0; j < T::TN; ++j) {
    bias[j] = to.bias && T::column(0, j) < columns ? __ldg(to.bias + T::column(seat.n, j)) : NO_BIAS;
  }
#pragma unroll
  for (int i = 0; i < T::TM; ++i) {
#pragma unroll
    for (int j = 0; j < T::TN; j += 4) {
      const float4 scaled = scaled_run(sums[i] + j, to.alpha);
      const float4 run{__fadd_rn(scaled.x, bias[j]), __fadd_rn(scaled.y, bias[j + 1]), __fadd_rn(scaled.z, bias[j + 2]),
                       __fadd_rn(scaled.w, bias[j + 3])};
      if (T::row(0, i) < rows && T::column(0, j) < columns) {
        __stcg(reinterpret_cast<float4*>(corner + T::row(0, i) * to.ld + T::column(0, j)), run);
      }
    }
  }
}

__device__ inline void sync_consumers() { asm volatile("bar.sync 1, %0;" ::"n"(CONSUMERS) : "memory"); }

// For everything else. A few rows of every thread's sums at a time pass through a spent stage. That adds up the groups,
// and lets a warp write adjacent floats, which coalesces at any alignment.
template <class T>
__device__ inline void write_through_shared(const float (&sums)[T::TM][T::TN], const Destination& to, float* stage,
                                            const Seat<T>& seat) {
  constexpr int ROWS = 4 * CONSUMERS * T::TN <= T::STAGE_FLOATS ? 4 : 2;
  constexpr int LINES = ROWS * T::THREADS_M, GROUP_FLOATS = LINES * T::BN;
  constexpr int LANES = T::BN < 32 ? T::BN : 32, COUNT = T::BN / LANES, LINES_AT_ONCE = CONSUMERS / LANES;
  static_assert(T::GROUPS * GROUP_FLOATS <= T::STAGE_FLOATS && T::BN % LANES == 0 && LINES % LINES_AT_ONCE == 0);
  const int lane = threadIdx.x % LANES;
  float* const own = stage + seat.group * GROUP_FLOATS + seat.m * ROWS * T::BN + T::column(seat.n, 0);

  // Not unrolled: this code runs too seldom to be in any cache, so its length is its cost.
#pragma unroll 1
  for (int first = 0; first < T::TM; first += ROWS) {
    sync_consumers();
#pragma unroll
    for (int i = 0; i < T::TM; ++i) {
      if (i / ROWS * ROWS != first) continue;
#pragma unroll
      for (int j = 0; j < T::TN; j += 4) {
        *reinterpret_cast<float4*>(own + i % ROWS * T::BN + T::column(0, j)) = scaled_run(sums[i] + j, to.alpha);
      }
    }
    sync_consumers();
#pragma unroll 2
    for (int pass = 0; pass < LINES / LINES_AT_ONCE; ++pass) {
      const int line = pass * LINES_AT_ONCE + threadIdx.x / LANES, row = T::row(line / ROWS, first + line % ROWS);
      const int columns = row < to.rows ? to.columns - lane : 0;
      const float* from = stage + line * T::BN + lane;
      float* out = to.first + row * to.ld + lane;
      float values[COUNT];
#pragma unroll
      for (int j = 0; j < COUNT; ++j) {
        values[j] = from[j * LANES];
#pragma unroll
        for (int group = 1; group < T::GROUPS; ++group) values[j] += from[group * GROUP_FLOATS + j * LANES];
      }
      if (to.bias) {
#pragma unroll
        for (int j = 0; j < COUNT; ++j) values[j] += j * LANES < columns ? __ldg(to.bias + lane + j * LANES) : 0.0f;
      }
      if (to.beta != 0.0f) {
#pragma unroll
        for (int j = 0; j < COUNT; ++j) values[j] += to.beta * (j * LANES < columns ? out[j * LANES] : 0.0f);
      }
#pragma unroll
      for (int j = 0; j < COUNT; ++j) {
        if (j * LANES < columns) out[j * LANES] = values[j];
      }
    }
  }
}

}  // namespace
