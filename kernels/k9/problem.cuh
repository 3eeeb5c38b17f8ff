// What k9's kernels are given, and how a tile is shared out among threads.
#pragma once

#include "sgemm.cuh"

namespace k9 {

constexpr int BN = 128;  // a tile's columns
constexpr int BK = 64;   // a chunk of K: what the tensor cores sum before FP32 takes over
constexpr int WARP_COLUMNS = 16, MATH_WARPS = BN / WARP_COLUMNS, MATH_THREADS = 32 * MATH_WARPS;
constexpr int THREADS = MATH_THREADS + 128;  // one more warpgroup loads
constexpr int64_t LONGEST_SIDE = 1 << 29;    // TMA's coordinates are 32-bit
constexpr unsigned ALL_LANES = ~0u;

// A tile has PARTS × PART rows. One wgmma covers a part, so only one part's chunk sums take up registers at a time.
// TRANSPOSED tiles compute Cᵀ = Bᵀ·Aᵀ: everything that this folder calls A, B and C is then Bᵀ, Aᵀ and Cᵀ.
template <int PART_, int PARTS_, int A_SLOTS_, int B_SLOTS_, bool TRANSPOSED_>
struct Tiling {
  static constexpr int PART = PART_, PARTS = PARTS_, BM = PART * PARTS, SUMS = BM / 2;
  static constexpr bool TRANSPOSED = TRANSPOSED_;
  static constexpr int A_SLOTS = A_SLOTS_, B_SLOTS = B_SLOTS_;  // parts of A and chunks of B in shared memory
  static_assert(PART % 16 == 0 && BM <= 256 && A_SLOTS > PARTS);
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
struct alignas(8) RowScale {
  float unit;  // the power of two that turns the row's sums into results; 0 for a row of zeros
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
  bool b_by_tma;    // B is 16-byte aligned
  bool c_in_pairs;  // C's rows are whole, aligned float2s

  // The workspace.
  uint32_t* a_halves;    // for each row and chunk, BK high halves and then BK low halves
  RowScale* row_scales;  // padded with rows of zeros to whole tiles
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
