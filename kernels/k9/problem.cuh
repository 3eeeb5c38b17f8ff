// What k9's kernels are given, and how a tile is shared out among threads.
#pragma once

#include <type_traits>

#include "sgemm.cuh"
#include "tinies.cuh"
#include "turns.cuh"

namespace k9 {

constexpr int BK = 64;  // a chunk of K: what the tensor cores sum before FP32 takes over
constexpr int WARP_COLUMNS = 16;
constexpr unsigned ALL_LANES = ~0u;

// threadIdx.x, read anew. Otherwise all that follows from it is lifted out of the loop over jobs, and spills.
__device__ inline unsigned thread_index() {
  unsigned index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  __builtin_assume(index < 1024);
  return index;
}

// A block computes BM × BN outputs at a time, with a math warpgroup for each 64 columns and one more that loads.
template <int BM_, int BN_, int B_SLOTS_>
struct Tiling {
  static constexpr int BM = BM_, BN = BN_;
  static constexpr int MATH_WARPS = BN / WARP_COLUMNS, MATH_THREADS = 32 * MATH_WARPS, THREADS = MATH_THREADS + 128;
  static constexpr int LOAD_REGISTERS = 24, MATH_REGISTERS = (65536 - 128 * LOAD_REGISTERS) / MATH_THREADS / 8 * 8;
  // A slot of A holds PART rows, and so does a pass of the fallback.
  static constexpr int PARTS = ceil_div(BM, 128), PART = BM / PARTS;
  static constexpr int B_SLOTS = B_SLOTS_;  // chunks of B in shared memory; parts of A fill the rest
  static_assert(PART % 16 == 0 && BM <= 256 && BN % 64 == 0);

  using Order = std::conditional_t<BM >= 128 && MATH_WARPS == 8, Turns, NoTurns>;
  using PartSums = float[PART / 2];
  using Sums = PartSums[PARTS];
};

// One matrix for each product of a batch, in any layout.
template <class Value>
struct Matrices {
  Value* data;
  int64_t product_step, row_step, column_step;

  __device__ Value* at(int product, int row, int column) const {
    return data + (product * product_step + row * row_step + column * column_step);
  }
  Matrices transposed() const { return {data, product_step, column_step, row_step}; }
};

// What splitting a row of A leaves for every output's check.
struct alignas(8) RowRange {
  float peak;  // its largest magnitude, which fixes its scale
  float risk;  // what underflow took from the row, in the guard's terms; NaN if it holds an Inf
};

// What it leaves for the few outputs that need a second look.
constexpr int WITNESSES = 4;
struct alignas(16) RowClues {
  int witnesses[WITNESSES];  // where large values lie, the peak first; negative for none
  Tinies tinies;
};

// The same for a column of B, in shared memory. Zeros stand for none.
struct ColumnClues {
  unsigned witness;  // k + 1 of the largest value that has tiny ones beside it
  Tinies tinies;
};

// The range of a thread's two columns of B, gathered chunk by chunk.
struct ColumnRange {
  float peak[2], risk[2];
};

// What a warp's share of a job still needs after the FP16 products.
enum Verdict : uint8_t { STANDS = 0, NEEDS_TF32 = 1, NEEDS_FP64 = 2 };
struct alignas(16) Verdicts {
  Verdict of_warp[16];
};

// A `transposed` problem is the caller's Cᵀ = Bᵀ·Aᵀ: everything that this folder calls A, B and C is then Bᵀ, Aᵀ and
// Cᵀ.
struct Problem {
  int m, n, k;
  int padded_m;    // to whole tiles
  int a_products;  // 1 if the batch shares its A, which is then split once
  float alpha, beta;
  Matrices<const float> a, b;
  Matrices<float> c;
  const float* bias;
  bool transposed;
  bool a_along_k, b_along_k;  // neighbours along K are neighbours in memory
  bool b_aligned;             // B's lines start on 16-byte boundaries
  bool c_in_pairs;            // C's lines are whole, aligned float2s
  bool plain_c;               // and they are its rows, and beta is 0
  float safe_peak;            // a column of B that stays below this cannot overflow a scaled sum
  float loss_units;           // rows' losses are multiplied by this, and added as integers

  // The workspace.
  uint32_t* a_halves;    // for each row and chunk, BK high halves and then BK low halves
  RowRange* row_ranges;  // padded with rows of zeros to padded_m
  RowClues* row_clues;
  Verdicts* verdicts;  // for each job of each block
  float4* slice_sums;
  int* slices_done;

  __device__ int a_product(int product) const { return a_products > 1 ? product : 0; }
  __device__ int64_t first_record(int product) const { return int64_t{a_product(product)} * padded_m; }
};

// A math thread's outputs. B's columns are wgmma's rows, so a thread holds two adjacent columns of a quarter of the
// tile's rows: sums[sum_index(r, c)] belongs to C[row(r)][column + c].
struct Outputs {
  int top, column;

  __device__ int row(int r, unsigned lane = thread_index()) const { return top + r / 2 * 8 + lane % 4 * 2 + r % 2; }
  __device__ static int column_in_tile() { return thread_index() / 4 * 2; }
};

__device__ constexpr int sum_index(int r, int c) { return r / 2 * 4 + c * 2 + r % 2; }

}  // namespace k9
