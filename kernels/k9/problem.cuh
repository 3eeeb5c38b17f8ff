// What k9's kernels are given, and how a tile is shared out among threads.
#pragma once

#include "sgemm.cuh"

namespace k9 {

constexpr int BK = 64;  // a chunk of K: what the tensor cores sum before FP32 takes over
constexpr int WARP_COLUMNS = 16;
constexpr unsigned ALL_LANES = ~0u;

// A block computes BM × BN outputs at a time, with a math warpgroup for each 64 columns and one more that loads.
// TRANSPOSED tiles compute Cᵀ = Bᵀ·Aᵀ: everything that this folder calls A, B and C is then Bᵀ, Aᵀ and Cᵀ.
template <int BM_, int BN_, int B_SLOTS_, bool TRANSPOSED_ = false>
struct Tiling {
  static constexpr int BM = BM_, BN = BN_, SUMS = BM / 2;
  static constexpr bool TRANSPOSED = TRANSPOSED_;
  static constexpr int MATH_WARPS = BN / WARP_COLUMNS, MATH_THREADS = 32 * MATH_WARPS, THREADS = MATH_THREADS + 128;
  static constexpr int LOAD_REGISTERS = 24, MATH_REGISTERS = (65536 - 128 * LOAD_REGISTERS) / MATH_THREADS / 8 * 8;
  // One wgmma covers PART rows, so only that many rows' chunk sums take up registers beside the running sums.
  static constexpr int PARTS = ceil_div(BM, 128), PART = BM / PARTS;
  static constexpr int B_SLOTS = B_SLOTS_;  // chunks of B in shared memory; parts of A fill the rest
  static_assert(PART % 16 == 0 && BM <= 256 && BN % 64 == 0);
};

template <class Value>
struct Matrix {
  Value* data;
  int64_t ld;

  template <bool TRANSPOSED>
  __device__ Value* at(int64_t row, int64_t column) const {
    return TRANSPOSED ? data + column * ld + row : data + row * ld + column;
  }
};

// What splitting a row of A leaves for the epilogue.
struct alignas(8) RowRange {
  float peak;  // its largest magnitude, which fixes its scale
  float risk;  // what underflow took from the row, in the guard's terms; NaN if it holds an Inf
};

// The same for a thread's two columns of B, gathered chunk by chunk.
struct ColumnRange {
  float peak[2], risk[2];
};

struct Problem {
  int m, n, k;
  float alpha, beta;
  Matrix<const float> a, b;
  Matrix<float> c;
  bool b_aligned;   // B's lines start on 16-byte boundaries
  bool c_in_pairs;  // C's rows are whole, aligned float2s

  // The workspace.
  uint32_t* a_halves;    // for each row and chunk, BK high halves and then BK low halves
  RowRange* row_ranges;  // padded with rows of zeros to whole tiles
  float4* slice_sums;
  int* slices_done;
};

// A math thread's outputs. B's columns are wgmma's rows, so a thread holds two adjacent columns of a quarter of the
// tile's rows: sums[sum_index(r, c)] belongs to C[row(r)][column + c].
struct Outputs {
  int tile_row, column;

  __device__ int row(int r, int lane = threadIdx.x % 32) const { return tile_row + r / 2 * 8 + lane % 4 * 2 + r % 2; }
  __device__ int warp_column() const { return column / WARP_COLUMNS * WARP_COLUMNS; }
  __device__ static int column_in_tile() { return threadIdx.x / 4 * 2; }
};

__device__ constexpr int sum_index(int r, int c) { return r / 2 * 4 + c * 2 + r % 2; }

}  // namespace k9
