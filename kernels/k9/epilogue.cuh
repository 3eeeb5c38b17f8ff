// From a warp's sums to C, a part of the tile at a time. Warps do this independently of each other.
#pragma once

#include "opaque.cuh"
#include "slices.cuh"
#include "store_output.cuh"

namespace k9 {

// A thread's outputs within C. They come in squares of 2×2, whose sums are adjacent and which lie 8 rows apart.
template <int SUMS>
struct Squares {
  float* corner;
  int rows, columns;  // that C has, from the corner on

  __device__ Squares(const Problem& p, int product, const Outputs& outputs)
      : corner(p.c.at(product, outputs.row(0), outputs.column)),
        rows(p.m - outputs.row(0)),
        columns(p.n - outputs.column) {}

  // Calls visit(address, index of the sum, whether C has that output) for the first DOWN × ACROSS of each square.
  template <int DOWN, int ACROSS, class Visit>
  __device__ void for_each(const Problem& p, Visit visit) const {
    const int present[2] = {columns > 0 ? rows : 0, columns > 1 ? rows : 0};
    const float* at = corner;
#pragma unroll
    for (int r = 0; r < SUMS / 2; r += 2, at = opaque(at + 8 * p.c.row_step)) {
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
#pragma unroll
        for (int c = 0; c < ACROSS; ++c) {
          visit(const_cast<float*>(at) + i * p.c.row_step + c * p.c.column_step, sum_index(r + i, c),
                4 * r + i < present[c]);
        }
      }
    }
  }
};

// The caller's bias runs along its N, which is M here if the problem is transposed.
template <int SUMS>
__device__ inline void scale_and_add_bias(const Problem& p, const Outputs& outputs, float (&sums)[SUMS]) {
  if (p.bias && p.transposed) {
    const float* const bias = p.bias + outputs.row(0);
    const int rows = p.m - outputs.row(0);
#pragma unroll
    for (int r = 0; r < SUMS / 2; ++r) {
      const int down = r / 2 * 8 + r % 2;
      const float added = down < rows ? __ldg(bias + down) : 0;
      for (int c = 0; c < 2; ++c) sums[sum_index(r, c)] = fmaf(sums[sum_index(r, c)], p.alpha, added);
    }
  } else {
    float added[2];
    for (int c = 0; c < 2; ++c)
      added[c] = p.bias && outputs.column + c < p.n ? __ldg(p.bias + outputs.column + c) : NO_BIAS;
#pragma unroll
    for (int i = 0; i < SUMS; ++i) sums[i] = fmaf(sums[i], p.alpha, added[i / 2 % 2]);
  }
}

// The usual case: C lies in aligned pairs along its rows, and is not read. The stores take longer than the guard's
// check, so each row is stored as it is checked, and stored again in the rare case that it changes.
struct EarlyStores {
  float* at;
  int rows;  // that are to be stored, from the thread's first on
  float bias[2];

  __device__ static bool serve(const Problem& p, const Job& job) { return p.plain_c && job.cut_tile < 0; }

  __device__ EarlyStores(const Problem& p, const Job& job) {
    const Outputs outputs = job.outputs();
    at = p.c.at(job.product, outputs.row(0), outputs.column);
    rows = serve(p, job) && outputs.column < p.n ? p.m - outputs.row(0) : 0;
    for (int c = 0; c < 2; ++c) bias[c] = ptx::load_if(p.bias && rows > 0, p.bias + outputs.column + c, NO_BIAS);
  }

  // To be called for each of the thread's rows, in order.
  __device__ void store_row(const Problem& p, int r, float left, float right) {
    ptx::store_if(r / 2 * 8 + r % 2 < rows, at, fmaf(left, p.alpha, bias[0]), fmaf(right, p.alpha, bias[1]));
    at += (r % 2 ? 7 : 1) * p.c.row_step;
  }
};

template <int SUMS>
__device__ inline void store_anyhow(const Problem& p, int product, const Outputs& outputs, float (&sums)[SUMS]) {
  const Squares<SUMS> squares(p, product, outputs);
  scale_and_add_bias(p, outputs, sums);
  // All reads of C come before any write, so that they overlap.
  if (p.beta != 0) {
    squares.template for_each<2, 2>(
        p, [&](float* c, int i, bool inside) { sums[i] = fmaf(p.beta, ptx::load_if(inside, c), sums[i]); });
  }
  if (p.c_in_pairs && p.transposed) {
    squares.template for_each<1, 2>(
        p, [&](float* c, int i, bool inside) { ptx::store_if(inside, c, sums[i], sums[i + 1]); });
  } else if (p.c_in_pairs) {
    squares.template for_each<2, 1>(
        p, [&](float* c, int i, bool inside) { ptx::store_if(inside, c, sums[i], sums[i + 2]); });
  } else {
    squares.template for_each<2, 2>(p, [&](float* c, int i, bool inside) { ptx::store_if(inside, c, sums[i]); });
  }
}

template <class T>
__device__ inline void deliver_part(const Problem& p, const Job& job, int part, int slices,
                                    typename T::PartSums& sums) {
  if (job.cut_tile >= 0 && !join_slices<T>(p, job, part, slices, sums)) return;
  store_anyhow(p, job.product, job.outputs(part * T::PART), sums);
}

template <class T>
__device__ inline void deliver(const Problem& p, const Job& job, int slices, typename T::Sums& sums) {
  // One copy of the code serves both parts.
#pragma unroll 1
  for (int part = 0; part < T::PARTS; ++part) {
    deliver_part<T>(p, job, part, slices, sums[0]);
#pragma unroll
    for (int i = 0; i < T::PART / 2; ++i) sums[0][i] = sums[T::PARTS - 1][i];
  }
}

}  // namespace k9
