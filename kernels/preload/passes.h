// The small kernels that, beside auto, make up a complex product, `syrk`, `trsm` and `potrf`. passes.cu has them.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

// to = factor·from, for a batch of complex matrices. Sizes and steps count complex elements.
struct ComplexCopy {
  const float* from;
  int64_t from_ld, from_stride;
  bool transposed, conjugated;  // how `from` is read
  int64_t batch, rows, columns;
  bool doubled;  // each row is followed by i times itself
  float* to;     // may be `from`, if that is neither transposed nor doubled
  int64_t to_ld, to_stride;
  float factor[2] = {1, 0};
};

// C = blocks + beta·C on one triangle of each block along C's diagonal. The blocks are stacked, `side` floats wide.
struct TriangleUpdate {
  const float* blocks;
  float* c;
  int64_t ldc, rows, side;
  float beta;
  bool lower;
};

// Solves L·x = alpha·b in place by forward substitution, for `count` vectors. Steps may be negative, so an upper
// triangle is a lower one read from its far corner.
struct Substitution {
  static constexpr int MOST_ROWS = 128;
  const float* l;
  int64_t row_step, column_step;
  float* x;
  int64_t element_step, vector_step;
  int rows;
  int64_t count;
  float alpha;
  bool unit_diagonal;
};

// A step towards L·Lᵀ = A, in A's lower triangle. With `below`, it finds L under the diagonal block of the panel of
// Substitution::MOST_ROWS columns from `first` on. No later panel needs that block's own L, so a last step without
// `below` finds those of all panels. From a pivot that is not positive on, L is NaN, and `info` counts its row from 1.
struct Factorisation {
  float* a;
  int64_t row_step, column_step;
  int rows;
  int* info;
  bool below;
  int first;
};

extern "C" cudaError_t ridgepoint_copy_complex(const ComplexCopy&, cudaStream_t);
extern "C" cudaError_t ridgepoint_update_triangles(const TriangleUpdate&, cudaStream_t);
extern "C" cudaError_t ridgepoint_substitute(const Substitution&, cudaStream_t);
extern "C" cudaError_t ridgepoint_factorise(const Factorisation&, cudaStream_t);
