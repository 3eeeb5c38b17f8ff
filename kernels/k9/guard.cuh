// The range guard: finds the outputs that underflow, overflow or an Inf may have spoilt, and recomputes them in FP32.
//
// Underflow costs an output at most UNDERFLOW_BUDGET × floor_of(its row, its column). So the output is good if
// |A|·|B| reaches that floor there, which its own magnitude nearly always shows.
// docs/kernels-tensor.md has the argument.
//
// Branches here go through a vote even where all lanes agree. That proves to the compiler that the warp stays together,
// so the main loop can keep its state in uniform registers. Without it, the tallest tile spills.
#pragma once

#include "halves.cuh"
#include "problem.cuh"

namespace k9 {

constexpr int PATCH = 16;  // repairs cover this many rows of a warp's columns; a bit mask names a tile's patches

// In the units of the row's sums. NaN, which nothing reaches, marks a row or a column that the halves cannot hold.
__device__ inline float floor_of(RowRange row, float column_peak, float column_risk) {
  return fmaf(row.risk, column_peak, column_risk);
}

// Completes a range that the four lanes of a column gathered separately.
__device__ inline void close_range(ColumnRange& range) {
  constexpr float SUMS_MAY_OVERFLOW = 0x1p95f;  // a sum is below 2·K times the peak
  for (int c = 0; c < 2; ++c) {
    for (int step = 1; step < 4; step *= 2) range.risk[c] += __shfl_xor_sync(ALL_LANES, range.risk[c], step);
    if (range.peak[c] >= SUMS_MAY_OVERFLOW) range.risk[c] = NAN;
  }
}

// The whole warp adds up |a|·|b| for one output until it passes `floor`. Where the output is small only because its
// terms happen to cancel, the first step settles it.
template <bool TRANSPOSED>
__device__ inline bool terms_exceed(const Problem& p, int row, int column, float floor) {
  if (__any_sync(ALL_LANES, isnan(floor))) return false;
  float total = 0;
  for (int first = 0; first < p.k; first += 64) {
    float terms = 0;
    for (int i = 0; i < 2; ++i) {
      const int k = first + 32 * i + threadIdx.x % 32;
      if (k < p.k) terms += fabsf(__ldg(p.a.at<TRANSPOSED>(row, k)) * __ldg(p.b.at<TRANSPOSED>(k, column)));
    }
    for (int step = 16; step > 0; step /= 2) terms += __shfl_xor_sync(ALL_LANES, terms, step);
    total += terms;
    if (__all_sync(ALL_LANES, total > floor)) return true;
  }
  return false;
}

// Takes a second look at the outputs that lie below their floor: bit r of a lane's `doubts` stands for its row r of
// column c. Adds the patches that need repair to `spoilt`, which is the same in all lanes.
template <bool TRANSPOSED>
__device__ inline uint32_t settle_doubts(const Problem& p, const Outputs& outputs, int c, uint64_t doubts, float peak,
                                         float risk, uint32_t spoilt) {
  constexpr int ROWS = PATCH / 4, WORTH_A_LOOK = 8;  // with more doubts in a patch, repairing it is quicker
  while (const uint32_t lanes = __ballot_sync(ALL_LANES, doubts != 0)) {
    const int lane = __ffs(lanes) - 1, r = __shfl_sync(ALL_LANES, __ffsll(doubts) - 1, lane), patch = r / ROWS;
    const uint64_t in_patch = doubts & uint64_t{(1 << ROWS) - 1} << patch * ROWS;
    const int row = outputs.row(r, lane), column = __shfl_sync(ALL_LANES, outputs.column + c, lane);
    const RowRange range = p.row_ranges[row];
    const float floor = __shfl_sync(ALL_LANES, floor_of(range, peak, risk), lane) * RowBinade(range.peak).value();
    const bool few = __reduce_add_sync(ALL_LANES, __popcll(in_patch)) <= WORTH_A_LOOK;
    if (__all_sync(ALL_LANES, few && !(spoilt >> patch & 1)) && terms_exceed<TRANSPOSED>(p, row, column, floor)) {
      if (threadIdx.x % 32 == lane) doubts &= doubts - 1;
    } else {
      spoilt |= 1u << patch;
      doubts ^= in_patch;
    }
  }
  return spoilt;
}

// The warp computes and stores one patch with FP32 FMAs. A lane takes four columns and every eighth k.
template <class T>
__device__ inline void repair_patch(const Problem& p, int top, int left) {
  constexpr bool TRANSPOSED = T::TRANSPOSED;
  constexpr int TN = 4, K_LANES = 32 * TN / WARP_COLUMNS;
  // A repair waits on latency, so it loads as many steps together as the registers hold.
  constexpr int STEPS = T::MATH_REGISTERS > 200 ? 4 : 2;
  const int64_t a_step = K_LANES * (TRANSPOSED ? p.a.ld : 1), b_step = K_LANES * (TRANSPOSED ? 1 : p.b.ld);
  const int k_lane = threadIdx.x % K_LANES, column = left + threadIdx.x % 32 / K_LANES * TN;
  float sums[PATCH][TN] = {};
#pragma unroll 1
  for (int first = 0; first < p.k; first += STEPS * K_LANES) {
    const int k = first + k_lane;
    float b[STEPS][TN];
#pragma unroll
    for (int j = 0; j < TN; ++j) {
      const float* from = p.b.at<TRANSPOSED>(k, min(column + j, p.n - 1));
#pragma unroll
      for (int s = 0; s < STEPS; ++s) b[s][j] = k + s * K_LANES < p.k ? __ldg(from + s * b_step) : 0;
    }
#pragma unroll
    for (int i = 0; i < PATCH; ++i) {
      const float* from = p.a.at<TRANSPOSED>(min(top + i, p.m - 1), k);
#pragma unroll
      for (int s = 0; s < STEPS; ++s) {
        const float a = k + s * K_LANES < p.k ? __ldg(from + s * a_step) : 0;
#pragma unroll
        for (int j = 0; j < TN; ++j) sums[i][j] = fmaf(a, b[s][j], sums[i][j]);
      }
    }
  }
  // Each exchange adds two lanes' sums and leaves each with half of the rows.
  int row = top;
#pragma unroll
  for (int step = K_LANES / 2; step > 0; step /= 2) {
    const int rows = step * PATCH / K_LANES;
    const bool lower = k_lane & step;
    row += lower * rows;
#pragma unroll
    for (int i = 0; i < PATCH / 2; ++i) {
#pragma unroll
      for (int j = 0; j < TN; ++j) {
        if (i >= rows) continue;
        const float kept = lower ? sums[rows + i][j] : sums[i][j], given = lower ? sums[i][j] : sums[rows + i][j];
        sums[i][j] = kept + __shfl_xor_sync(ALL_LANES, given, step);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < PATCH / K_LANES; ++i) {
#pragma unroll
    for (int j = 0; j < TN; ++j) {
      if (row + i >= p.m || column + j >= p.n) continue;
      store_scaled(p.c.at<TRANSPOSED>(row + i, column + j), sums[i][j], p.alpha, p.beta);
    }
  }
}

}  // namespace k9
