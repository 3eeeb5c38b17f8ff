// How short_k.cuh's sums leave the registers. Every run of four is 16-byte aligned, but may straddle an edge of C.
#pragma once

#include "store_output.cuh"

namespace {

// The part of C that a thread writes, counted from its first sum: `rows` rows, and the columns from `begin` to `end`.
struct Window {
  float* corner;
  int64_t ld;
  int rows, begin, end;
};

template <class T>
__device__ inline void write_shifted(float (&sums)[T::TM][T::TN], const Window& to, float alpha, float beta,
                                     const float* bias) {
  static_assert(T::TM == 4, "a thread's rows are taken to be adjacent");
  const auto inside = [&](int j) { return T::column(0, j) >= to.begin && T::column(0, j) < to.end; };
  const auto for_each_run = [&](int j, auto visit) {
    float* c = to.corner + T::column(0, j);
#pragma unroll
    for (int i = 0; i < T::TM; ++i, c += to.ld) visit(c, sums[i] + j, i < to.rows);
  };

  for (auto& row : sums) {
    for (float& sum : row) sum *= alpha;
  }
  if (bias) {
#pragma unroll
    for (int j = 0; j < T::TN; ++j) {
      const float value = inside(j) ? __ldg(bias + T::column(0, j)) : NO_BIAS;
      for (auto& row : sums) row[j] += value;
    }
  }
  // All reads of C come before any write, so that they overlap.
  if (beta != 0.0f) {
#pragma unroll
    for (int j = 0; j < T::TN; j += 4) {
      for_each_run(j, [&](const float* c, float* run, bool has_row) {
        for (int x = 0; x < 4; ++x) run[x] += beta * (has_row && inside(j + x) ? c[x] : 0.0f);
      });
    }
  }
#pragma unroll
  for (int j = 0; j < T::TN; j += 4) {
    if (inside(j) && inside(j + 3)) {
      for_each_run(j, [&](float* c, const float* run, bool has_row) {
        if (has_row) __stwb(reinterpret_cast<float4*>(c), float4{run[0], run[1], run[2], run[3]});
      });
    } else {
      for_each_run(j, [&](float* c, const float* run, bool has_row) {
        for (int x = 0; x < 4; ++x) {
          if (has_row && inside(j + x)) c[x] = run[x];
        }
      });
    }
  }
}

}  // namespace
