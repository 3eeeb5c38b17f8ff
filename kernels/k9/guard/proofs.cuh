// Ways to show that one doubtful output stands after all, from a few elements of A and B themselves.
#pragma once

#include "check.cuh"
#include "opaque.cuh"

namespace k9 {

// What the sizes of an output's terms have yet to reach. Zero is reached.
struct Floors {
  float anywhere, in_job;

  __device__ void lower(float sizes, float sizes_in_job) {
    anywhere = sizes >= anywhere ? 0 : anywhere;
    in_job = sizes_in_job >= in_job ? 0 : in_job;
  }
  __device__ bool reached() const { return anywhere == 0 && in_job == 0; }
};

// One output's row of A and column of B.
struct Terms {
  const float *a, *b;
  float to_units;  // from A's values to the units of the row's sums

  __device__ Terms(const Problem& p, int product, int row, int column, float row_unit)
      : a(p.a.at(product, row, 0)), b(p.b.at(product, 0, column)), to_units(RowBinade(row_unit).inverse()) {}

  __device__ float size(float x, float y) const { return fabsf(x * to_units * y); }
  __device__ float size_at(const Problem& p, int k) const {
    return size(__ldg(a + k * p.a.column_step), __ldg(b + k * p.b.row_step));
  }
};

// The floor, with what the listed tiny values really meet in place of the other operand's peak. It is zero where they
// meet only zeros, which proves outputs that have no terms. Rounding up keeps it from reaching zero by underflow.
__device__ inline Floors tighter_floors(const Problem& p, const Job& job, const Terms& terms, float row_risk,
                                        const Tinies& of_row, float column_peak, float column_risk,
                                        const Tinies& of_column) {
  const float in_b = of_row.largest_partner(terms.b, p.b.row_step, column_peak);
  const float in_a = of_column.largest_partner(terms.a, p.a.column_step, INFINITY);
  const float row = __fmul_ru(row_risk * Weights(job).row, in_b);
  const float column = __fmul_ru(column_risk, fminf(__fmul_ru(in_a, terms.to_units), 1));
  return job.cut_tile < 0 ? Floors{row + column, 0} : Floors{row, column};
}

__device__ inline bool in_job(const Job& job, int k) { return k >= job.first_chunk * BK && k < job.end_chunk * BK; }

// Tries the four terms around each witness, the column's too.
__device__ inline void call_witnesses(const Problem& p, const Job& job, const Terms& terms, const RowClues& row,
                                      int of_column, Floors& floors) {
  const auto sizes_around = [&](int witness) {
    const int k = witness & ~3;
    const float *a = terms.a + k * p.a.column_step, *b = terms.b + k * p.b.row_step;
    float sizes = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i, a += p.a.column_step, b += p.b.row_step) {
      const bool present = unsigned(k + i) < p.k;
      sizes += terms.size(ptx::load_if(present, a), ptx::load_if(present, b));
    }
    return sizes;
  };
  const float by_column = sizes_around(of_column);
  float sizes = 0, sizes_in_job = 0;
#pragma unroll
  for (const int witness : row.witnesses) {
    const float by_row = sizes_around(witness);
    sizes += by_row, sizes_in_job += in_job(job, witness) ? by_row : 0;
  }
  floors.lower(fmaxf(sizes, by_column), fmaxf(sizes_in_job, by_column));
}

__device__ inline float warp_sum(float x) {
  for (int step = 16; step > 0; step /= 2) x += __shfl_xor_sync(ALL_LANES, x, step);
  return x;
}

// The whole warp adds up one output's terms, SPAN at a time: their sizes as a proof, and their values as a repair.
struct Scan {
  static constexpr int LOADS = 16, SPAN = 32 * LOADS;
  float sizes = 0, values = 0;  // of this lane's terms

  __device__ void add_span(const Problem& p, const Terms& terms, int first, int end) {
    const int k = first + thread_index() % 32;
    const float *a = terms.a + k * p.a.column_step, *b = terms.b + k * p.b.row_step;
    const uint32_t lanes = opaque(32u);  // or the two steps are lifted out of the loop over jobs, and spill
    float x[LOADS], y[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i, a += lanes * p.a.column_step, b += lanes * p.b.row_step) {
      x[i] = 32 * i < end - k ? __ldg(a) : 0, y[i] = 32 * i < end - k ? __ldg(b) : 0;
    }
    float span = 0;
#pragma unroll
    for (int i = 0; i < LOADS; ++i) sizes += terms.size(x[i], y[i]), span = fmaf(x[i], y[i], span);
    values += span;
  }
};

}  // namespace k9
