// What k9's kernels are given. A `transposed` problem is the caller's Cᵀ = Bᵀ·Aᵀ: everything that this folder calls A,
// B and C is then Bᵀ, Aᵀ and Cᵀ.
#pragma once

#include "guard/ranges.cuh"
#include "schedule.cuh"

namespace k9 {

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

struct Operand : Matrices<const float> {
  bool along_k;  // neighbours along K are neighbours in memory
  bool aligned;  // the main loop can fetch its lines 16 bytes at a time
};

// C, and what goes into it beside the product.
struct Result : Matrices<float> {
  float alpha, beta;
  const float* bias;
  bool transposed;
  bool in_pairs;       // its lines are whole, aligned float2s
  bool plain;          // and they are its rows, and beta is 0
  int64_t seven_rows;  // or each step from a square to the next would multiply again
};

// Eight BF16 numbers that describe a row to shortfall.cuh. The last two are its signature.
struct alignas(16) RowTraits {
  uint32_t pairs[4];
};

// A in the workspace, as split_a.cuh leaves it. Each segment of a row has a scale and records of its own.
struct SplitA {
  uint32_t* halves;  // for each row and chunk, BK high halves and then BK low halves
  RowRange* ranges;
  RowTraits* traits;
  RowClues* clues;
  int products;      // 1 if the batch shares its A, which is then split once
  int segments;      // 1, or one for each slice
  int padded_m;      // the records go on to whole tiles, with rows of zeros
  float loss_units;  // rows' losses are multiplied by this, and added as integers

  __device__ int product_of(int product) const { return products > 1 ? product : 0; }
  __device__ int64_t first_record(int product, int segment) const {
    return int64_t{product * segments + segment} * padded_m;
  }
  __device__ int64_t first_record(const Job& job) const {
    return first_record(product_of(job.product), segments > 1 ? job.slice : 0);
  }
};

// The sums of the tiles that are cut, in the workspace.
struct SliceSums {
  float4* sums;
  int* done;  // how many slices each warp's share of a part has
  int counters;
};

// The share of a sum that a card's tensor cores round away, by cause.
struct ShortfallRates {
  float first_step, later_steps, one_sign, per_binade, squares;
};

struct Problem {
  int m, n, k;
  Operand a, b;
  Result c;
  SplitA split;
  SliceSums slices;
  Verdicts* verdicts;  // for each job of each block
  ShortfallRates shortfall;
  float safe_peak;  // a column of B that stays below this cannot overflow a scaled sum

  __device__ Verdicts& verdicts_of(const Schedule& schedule, int job) const {
    return verdicts[job * schedule.cluster + schedule.rank()];
  }
};

__device__ inline uint32_t* halves_at(const Problem& p, int product, int row, int k) {
  const int padded_k = ceil_div(p.k, BK) * BK;
  return p.split.halves + (int64_t{product} * p.m + row) * padded_k + k / BK * BK + k % BK / 2;
}

}  // namespace k9
