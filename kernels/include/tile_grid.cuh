// One block for each BM×BN tile of C. The grid is one-dimensional, because gridDim.y stops at 65535.
#pragma once

#include "sgemm.cuh"

template <int BM, int BN>
unsigned tile_count(const SgemmArgs& args) {
  return static_cast<unsigned>(ceil_div(args.m, BM) * ceil_div(args.n, BN));
}

struct TileOrigin {
  int64_t row, col;
};

template <int BM, int BN>
__device__ TileOrigin tile_origin(const SgemmArgs& args) {
  const unsigned tiles_across = static_cast<unsigned>(ceil_div(args.n, BN));
  return {int64_t{blockIdx.x / tiles_across} * BM, int64_t{blockIdx.x % tiles_across} * BN};
}

// Elements past an edge read as zero, so that a partial tile needs no code of its own.
__device__ inline float a_or_zero(const SgemmArgs& args, int64_t row, int64_t k) {
  return row < args.m && k < args.k ? args.a[row * args.lda + k] : 0.0f;
}

__device__ inline float b_or_zero(const SgemmArgs& args, int64_t k, int64_t col) {
  return k < args.k && col < args.n ? args.b[k * args.ldb + col] : 0.0f;
}

__device__ inline void store_if_inside(const SgemmArgs& args, int64_t row, int64_t col, float sum) {
  if (row < args.m && col < args.n) store_scaled(&args.c[row * args.ldc + col], sum, args.alpha, args.beta);
}
