// A or B in any layout. Seen as `side` rows of A or columns of B, each K long, the two are alike.
#pragma once

#include "card.cuh"

namespace {

struct Factor {
  const float* first;
  int64_t side;
  int64_t side_step, k_step, stride;  // elements to the next row or column, along K, and to the next product
  bool along_k;                       // which way the stored rows run
  bool aligned;                       // each of them starts and ends on a 16-byte boundary

  static Factor a(const SgemmArgs& args) { return {args, args.a, args.m, args.lda, args.stride_a, !args.trans_a}; }
  static Factor b(const SgemmArgs& args) { return {args, args.b, args.n, args.ldb, args.stride_b, args.trans_b}; }

  __device__ const float* at(int64_t product, int64_t index, int64_t k) const {
    return first + product * stride + index * side_step + k * k_step;
  }

 private:
  Factor(const SgemmArgs& args, const float* first, int64_t side, int64_t ld, int64_t stride, bool along_k)
      : first(first),
        side(side),
        side_step(along_k ? ld : 1),
        k_step(along_k ? 1 : ld),
        stride(args.batch > 1 ? stride : 0),
        along_k(along_k),
        aligned(rows_are_aligned(first, along_k ? args.k : side, ld) && this->stride % 4 == 0) {}
};

inline bool c_is_aligned(const SgemmArgs& args) {
  return rows_are_aligned(args.c, args.n, args.ldc) && (args.batch == 1 || args.stride_c % 4 == 0);
}

}  // namespace
