// From a warp's sums to C. Warps do this independently of each other.
#pragma once

#include "guard.cuh"
#include "ptx.cuh"
#include "schedule.cuh"

namespace k9 {

// Leaves this slice's sums in the workspace. The warp that does so last adds up all slices, in their order, and
// returns true. So nobody waits for a block that may not be running, and the result does not depend on who was last.
template <class T>
__device__ inline bool join_slices(const Problem& p, const Job& job, int slices, float (&sums)[T::SUMS],
                                   ColumnRange& range) {
  constexpr int QUADS = T::SUMS / 4, STRIDE = slice_quads(T::BM) * T::MATH_THREADS;
  float4* const first = p.slice_sums + job.cut_tile * slices * STRIDE + threadIdx.x;
  float4* const mine = first + job.slice * STRIDE;
#pragma unroll
  for (int i = 0; i < QUADS; ++i) {
    __stcg(mine + i * T::MATH_THREADS, {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]});
  }
  __stcg(mine + QUADS * T::MATH_THREADS, {range.peak[0], range.peak[1], range.risk[0], range.risk[1]});
  __syncwarp();
  int earlier = 0;
  if (threadIdx.x % 32 == 0) earlier = ptx::count_in(p.slices_done + job.cut_tile * T::MATH_WARPS + threadIdx.x / 32);
  __syncwarp();
  if (__shfl_sync(ALL_LANES, earlier, 0) != slices - 1) return false;

  range = {};
#pragma unroll
  for (float& sum : sums) sum = 0;
  constexpr int IN_FLIGHT = QUADS <= 8 ? 32 / QUADS : 1;
#pragma unroll IN_FLIGHT
  for (int slice = 0; slice < slices; ++slice) {
    const float4* from = first + slice * STRIDE;
#pragma unroll
    for (int i = 0; i < QUADS; ++i) {
      const float4 x = __ldcg(from + i * T::MATH_THREADS);
      sums[4 * i] += x.x, sums[4 * i + 1] += x.y, sums[4 * i + 2] += x.z, sums[4 * i + 3] += x.w;
    }
    const float4 x = __ldcg(from + QUADS * T::MATH_THREADS);
    range = {{fmaxf(range.peak[0], x.x), fmaxf(range.peak[1], x.y)}, {range.risk[0] + x.z, range.risk[1] + x.w}};
  }
  return true;
}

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

// Calls visit(address, first value, second value, how many of the two exist) for each pair of this thread's outputs
// that are neighbours in memory, outside the spoilt patches.
template <class T, class Visit>
__device__ inline void for_each_pair(const Problem& p, const Outputs& outputs, float (&sums)[T::SUMS], uint32_t spoilt,
                                     Visit visit) {
  float* const corner = p.c.at<T::TRANSPOSED>(outputs.row(0), outputs.column);
  const int rows = p.m - outputs.row(0), columns = p.n - outputs.column;
#pragma unroll
  for (int r = 0; r < T::BM / 4; r += 2) {
    const int down = 4 * r, rows_left = spoilt >> down / PATCH & 1 ? 0 : rows - down;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if constexpr (T::TRANSPOSED) {
        visit(corner + i * p.c.ld + down, sums[sum_index(r, i)], sums[sum_index(r + 1, i)],
              i < columns ? rows_left : 0);
      } else {
        visit(corner + (down + i) * p.c.ld, sums[sum_index(r + i, 0)], sums[sum_index(r + i, 1)],
              i < rows_left ? columns : 0);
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
    for_each_pair<T>(p, outputs, sums, spoilt, [&](const float* c, float& x, float& y, int count) {
      x = fmaf(p.beta, count > 0 ? c[0] : 0, x);
      y = fmaf(p.beta, count > 1 ? c[1] : 0, y);
    });
  }
  if (p.c_in_pairs) {
    for_each_pair<T>(p, outputs, sums, spoilt, [](float* c, float x, float y, int count) {
      if (count > 0) __stcg(reinterpret_cast<float2*>(c), {x, y});
    });
  } else {
    for_each_pair<T>(p, outputs, sums, spoilt, [](float* c, float x, float y, int count) {
      if (count > 0) c[0] = x;
      if (count > 1) c[1] = y;
    });
  }
  for (; spoilt != 0; spoilt &= spoilt - 1) {
    repair_patch<T::TRANSPOSED>(p, outputs.tile_row + (__ffs(spoilt) - 1) * PATCH, outputs.warp_column());
  }
}

}  // namespace k9
