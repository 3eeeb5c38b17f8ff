// The range guard: finds the outputs that underflow, overflow or an Inf may have spoilt.
//
// Underflow costs an output at most UNDERFLOW_BUDGET times its floor, row.risk · column.peak + column.risk. So the
// output is good if |A|·|B| reaches that floor there, which its own magnitude nearly always shows. Floors are in the
// units of the row's sums. NaN, which nothing reaches, marks a row or a column that the halves cannot hold.
// docs/internals/k9.md has the argument.
#pragma once

#include "../halves.cuh"
#include "../problem.cuh"
#include "../ptx.cuh"
#include "../shortfall.cuh"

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

// Each slice of a tile is judged alone. A column's loss is the slice's own, and is held against the slice's own terms,
// with a quarter of the budget. A row's is its whole segment's, and is held against any terms in that, with the rest.
struct Weights {
  float row, column;

  __device__ explicit Weights(const Job& job) : row(job.cut_tile < 0 ? 1 : 1.34f), column(job.cut_tile < 0 ? 1 : 4) {}
};

// Holds a thread's sums against their floors.
struct RangeCheck {
  float peak[2], risk[2];
  Doubts doubts{};

  // From here on, `range` is complete and its risks are weighted.
  __device__ RangeCheck(const Problem& p, const Job& job, ColumnRange& range, const ColumnNotes* notes) {
    const Weights weights(job);
    for (int c = 0; c < 2; ++c) {
      const float noted = notes[Outputs::column_in_tile() + c].risk;
      peak[c] = range.peak[c] * weights.row;
      risk[c] = range.risk[c] = range.peak[c] >= p.safe_peak ? NAN : noted * weights.column;
    }
  }

  // Checks sum_at(r, c) for the thread's rows from `first` on. With a short K, most warps have nothing at risk.
  template <int COUNT, class SumAt>
  __device__ void check(int first, const RowRange (&rows)[COUNT], SumAt sum_at) {
    uint32_t risks = __float_as_uint(risk[0]) | __float_as_uint(risk[1]);
#pragma unroll
    for (const RowRange& row : rows) risks |= __float_as_uint(row.risk);
    if (!__any_sync(ALL_LANES, risks)) return;
#pragma unroll
    for (int r = 0; r < COUNT; ++r) {
      for (int c = 0; c < 2; ++c) {
        // A row of zeros is exact, whatever the column holds.
        ptx::mark_unless_at_least(doubts.rows[c][(first + r) / 32], 1u << (first + r) % 32, fabsf(sum_at(r, c)),
                                  fmaf(rows[r].risk, peak[c], risk[c]), rows[r].unit);
      }
    }
  }

  __device__ Doubts within_c(const Problem& p, const Job& job) {
    for (int c = 0; c < 2; ++c) {
      if (job.outputs().column + c >= p.n) doubts.rows[c][0] = doubts.rows[c][1] = 0;
    }
    return doubts;
  }
};

}  // namespace k9
