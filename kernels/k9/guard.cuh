// The range guard: finds the outputs that underflow, overflow or an Inf may have spoilt.
//
// Underflow costs an output at most UNDERFLOW_BUDGET times its floor, row.risk · column.peak + column.risk. So the
// output is good if |A|·|B| reaches that floor there, which its own magnitude nearly always shows. Floors are in the
// units of the row's sums. NaN, which nothing reaches, marks a row or a column that the halves cannot hold.
// docs/kernels-tensor.md has the argument.
#pragma once

#include "epilogue.cuh"
#include "halves.cuh"
#include "proofs.cuh"

namespace k9 {

// Bit r % 32 of rows[c][r / 32] stands for a thread's row r of its column c.
struct Doubts {
  uint32_t rows[2][2];

  __device__ bool any() const { return rows[0][0] | rows[0][1] | rows[1][0] | rows[1][1]; }
  __device__ int count() const {
    return __popc(rows[0][0]) + __popc(rows[0][1]) + __popc(rows[1][0]) + __popc(rows[1][1]);
  }
  __device__ uint32_t word(int c, int upper) const {
    return c ? (upper ? rows[1][1] : rows[1][0]) : (upper ? rows[0][1] : rows[0][0]);
  }
};

// Rounding toward zero leaves a chunk's sum short: on average by 1.8e-7 of it if its terms have one sign, and by half
// that if they are mixed. Giving that back costs mixed signs nothing and takes the others below FP32's own error.
// It is withheld where the row's or the column's peak fits in FP16's digits, so that integer products stay exact.
__device__ inline float shortfall_of(float column_peak, int k) {
  return k >= BK && needs_low_half(column_peak) ? 0x1.8p-23f : 0;
}

// Completes a range that the four lanes of a column gathered separately.
__device__ inline void close_range(const Problem& p, ColumnRange& range) {
  for (int c = 0; c < 2; ++c) {
    for (int step = 1; step < 4; step *= 2) range.risk[c] += __shfl_xor_sync(ALL_LANES, range.risk[c], step);
    if (range.peak[c] >= p.safe_peak) range.risk[c] = NAN;
  }
}

// Turns the warp's sums into A·B over the job's chunks, stores them if EarlyStores serve, and returns those that may
// not be trusted.
template <class T>
__device__ inline Doubts unscale_and_check(const Problem& p, const Job& job, typename T::Sums& sums,
                                           ColumnRange& range) {
  EarlyStores stores(p, job);
  close_range(p, range);
  const Outputs outputs = job.outputs();
  const Weights weights(job);
  const float shortfall[2] = {shortfall_of(range.peak[0], p.k), shortfall_of(range.peak[1], p.k)};
  for (float& risk : range.risk) risk *= weights.column;
  const float peak[2] = {range.peak[0] * weights.row, range.peak[1] * weights.row};

  Doubts doubts{};
  const auto* rows = reinterpret_cast<const float4*>(p.row_ranges + p.first_record(job.product) + outputs.row(0));
  float4 loaded[8];
#pragma unroll
  for (int r = 0; r < T::BM / 4; ++r) {
    // The compiler moves no load ahead of a store, so a group's loads are started by hand.
    if (r % 16 == 0) {
      if (r > 0 && job.row + 4 * r >= p.m) break;
#pragma unroll
      for (int i = 0; i < 8 && r + 2 * i < T::BM / 4; ++i) loaded[i] = rows[(r / 2 + i) * 4];
    }
    const float4 two_rows = loaded[r / 2 % 8];
    const auto sum_at = [&](int c) -> float& { return sums[r / (T::PART / 4)][sum_index(r % (T::PART / 4), c)]; };
    const RowRange row = r % 2 ? RowRange{two_rows.z, two_rows.w} : RowRange{two_rows.x, two_rows.y};
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      float& sum = sum_at(c);
      // A row of zeros is exact, whatever the column holds.
      ptx::mark_unless_at_least(doubts.rows[c][r / 32], 1u << r % 32, fabsf(sum),
                                fmaf(row.risk, peak[c], range.risk[c]), row.peak);
      sum = fmaf(sum, needs_low_half(row.peak) ? shortfall[c] : 0, sum) * RowBinade(row.peak).value();
    }
    stores.store_row(p, r, sum_at(0), sum_at(1));
  }
  for (int c = 0; c < 2; ++c) {
    if (outputs.column + c >= p.n) doubts.rows[c][0] = doubts.rows[c][1] = 0;
  }
  return doubts;
}

}  // namespace k9
