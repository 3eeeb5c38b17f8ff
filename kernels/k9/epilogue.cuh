// From a warp's sums to C. Warps do this independently of each other.
#pragma once

#include "guard.cuh"
#include "ptx.cuh"

namespace k9 {

// Rounding toward zero leaves a chunk's sum short: on average by 1.8e-7 of it if its terms have one sign, and by half
// that if they are mixed. Giving that back costs mixed signs nothing and takes the others below FP32's own error.
// It is withheld where the row's or the column's peak fits in FP16's digits, so that integer products stay exact.
__device__ inline float shortfall_of(float column_peak, int k) {
  return k >= BK && needs_low_half(column_peak) ? 0x1.8p-23f : 0;
}

// Turns the sums into A·B, and returns the patches where they cannot be trusted.
template <class T>
__device__ inline uint32_t unscale_and_check(const Problem& p, const Outputs& outputs, float (&sums)[T::SUMS],
                                             ColumnRange range) {
  close_range(range);
  uint32_t doubts[2][2] = {};
  const auto* rows = reinterpret_cast<const float4*>(p.row_ranges + outputs.row(0));
  const float shortfall[2] = {shortfall_of(range.peak[0], p.k), shortfall_of(range.peak[1], p.k)};
#pragma unroll
  for (int r = 0; r < T::BM / 4; ++r) {
    const float4 two_rows = rows[r / 2 * 4];
    const RowRange row = r % 2 ? RowRange{two_rows.z, two_rows.w} : RowRange{two_rows.x, two_rows.y};
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      float& sum = sums[sum_index(r, c)];
      // A row of zeros is exact, whatever the column holds.
      ptx::mark_unless_at_least(doubts[c][r / 32], 1u << r % 32, fabsf(sum),
                                floor_of(row, range.peak[c], range.risk[c]), row.peak);
      sum = fmaf(sum, needs_low_half(row.peak) ? shortfall[c] : 0, sum) * RowBinade(row.peak).value();
    }
  }
  const auto bits = [](const uint32_t (&words)[2]) { return uint64_t{words[1]} << 32 | words[0]; };
  uint32_t spoilt = 0;
#pragma unroll 1
  for (int c = 0; c < 2; ++c) {
    const uint64_t inside = outputs.column + c < p.n ? (c ? bits(doubts[1]) : bits(doubts[0])) : 0;
    spoilt = settle_doubts<T::TRANSPOSED>(p, outputs, c, inside, c ? range.peak[1] : range.peak[0],
                                          c ? range.risk[1] : range.risk[0], spoilt);
  }
  return spoilt;
}

// Calls visit(address, two values, whether each is to be stored) for each pair of this thread's outputs that are
// neighbours in memory.
template <class T, class Visit>
__device__ inline void for_each_pair(const Problem& p, const Outputs& outputs, float (&sums)[T::SUMS], uint32_t spoilt,
                                     Visit visit) {
  float* c = p.c.at<T::TRANSPOSED>(outputs.row(0), outputs.column);
  const int rows = p.m - outputs.row(0);
  const bool has_column[2] = {outputs.column < p.n, outputs.column + 1 < p.n};
#pragma unroll
  for (int r = 0; r < T::BM / 4; r += 2, c += 8 * (T::TRANSPOSED ? 1 : p.c.ld)) {
    const bool sound = !(spoilt >> 4 * r / PATCH & 1);
    const bool has_row[2] = {sound && 4 * r < rows, sound && 4 * r + 1 < rows};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if constexpr (T::TRANSPOSED) {
        visit(c + i * p.c.ld, sums[sum_index(r, i)], sums[sum_index(r + 1, i)], has_column[i] && has_row[0],
              has_column[i] && has_row[1]);
      } else {
        visit(c + i * p.c.ld, sums[sum_index(r + i, 0)], sums[sum_index(r + i, 1)], has_row[i] && has_column[0],
              has_row[i] && has_column[1]);
      }
    }
  }
}

template <class T>
__device__ inline void finish_tile(const Problem& p, const Outputs& outputs, float (&sums)[T::SUMS],
                                   const ColumnRange& range) {
  uint32_t spoilt = unscale_and_check<T>(p, outputs, sums, range);
#pragma unroll
  for (float& sum : sums) sum *= p.alpha;
  // All reads of C come before any write, so that they overlap.
  if (p.beta != 0) {
    for_each_pair<T>(p, outputs, sums, spoilt, [&](const float* c, float& x, float& y, bool has_x, bool has_y) {
      x = fmaf(p.beta, has_x ? c[0] : 0, x);
      y = fmaf(p.beta, has_y ? c[1] : 0, y);
    });
  }
  if (p.c_in_pairs) {
    for_each_pair<T>(p, outputs, sums, spoilt, [](float* c, float x, float y, bool has_both, bool) {
      if (has_both) ptx::store_pair(c, x, y);
    });
  } else {
    for_each_pair<T>(p, outputs, sums, spoilt, [](float* c, float x, float y, bool has_x, bool has_y) {
      if (has_x) c[0] = x;
      if (has_y) c[1] = y;
    });
  }
  for (; spoilt != 0; spoilt &= spoilt - 1) {
    repair_patch<T>(p, outputs.tile_row + (__ffs(spoilt) - 1) * PATCH, outputs.warp_column());
  }
}

}  // namespace k9
