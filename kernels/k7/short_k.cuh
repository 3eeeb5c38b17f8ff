// For very short K, where writing C is the cost. A warp keeps a strip of B in registers and walks down C, writing each
// row as it is computed. Its rows lie PERIOD apart, so they all have the same alignment whatever ldc is, and it shifts
// its strip to the left until every store is a whole, aligned 16 bytes.
#pragma once

#include "sgemm.cuh"

namespace {

// BK is at least K. PERIOD is also the alignment that a strip reaches, in floats.
template <int BK_, int TM_, int PERIOD_, int BLOCKS_PER_SM_>
struct Short {
  static constexpr int BK = BK_, TM = TM_, TN = 4, PERIOD = PERIOD_, BLOCKS_PER_SM = BLOCKS_PER_SM_;
  static constexpr int WARPS = 4, BM = TM * PERIOD, BN = 32 * TN;
  static_assert(BK % 4 == 0 && PERIOD % TN == 0 && PERIOD % WARPS == 0 && TM * BK % 32 == 0);
};

template <class S>
__device__ inline void multiply_row(float (&sums)[S::TN], const float* a_row, const float (&b)[S::BK][S::TN]) {
#pragma unroll
  for (int first = 0; first < S::BK; first += 4) {
    const float4 run = *reinterpret_cast<const float4*>(a_row + first);
    const float a[] = {run.x, run.y, run.z, run.w};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int j = 0; j < S::TN; ++j) sums[j] = fmaf(a[k], b[first + k][j], sums[j]);
    }
  }
}

// A tile's PERIOD warps, one for each class of rows, are spread over neighbouring blocks.
template <class S>
__global__ void __launch_bounds__(32 * S::WARPS, S::BLOCKS_PER_SM) short_k(const SgemmArgs args, unsigned strips) {
  __shared__ __align__(16) float a_rows[S::WARPS][S::TM * S::BK];
  constexpr unsigned TILE_BLOCKS = S::PERIOD / S::WARPS;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, depth = args.k;
  const unsigned tile = blockIdx.x / TILE_BLOCKS;
  const int64_t row = int64_t(tile / strips) * S::BM + blockIdx.x % TILE_BLOCKS * S::WARPS + warp;
  if (row >= args.m) return;
  const int rows = min(ceil_div(args.m - row, S::PERIOD), int64_t(S::TM));
  const int shift = reinterpret_cast<uintptr_t>(args.c + row * args.ldc) / sizeof(float) % S::PERIOD;
  const int64_t strip = int64_t(tile % strips) * S::BN - shift, column = strip + S::TN * lane;
  if (strip >= args.n) return;

  bool inside[S::TN];
#pragma unroll
  for (int j = 0; j < S::TN; ++j) inside[j] = column + j >= 0 && column + j < args.n;
  float b[S::BK][S::TN];
#pragma unroll
  for (int k = 0; k < S::BK; ++k) {
#pragma unroll
    for (int j = 0; j < S::TN; ++j) b[k][j] = k < depth && inside[j] ? __ldg(args.b + k * args.ldb + column + j) : 0;
  }
#pragma unroll
  for (int first = 0; first < S::TM * S::BK; first += 32) {
    const int i = (first + lane) / S::BK, k = (first + lane) % S::BK;
    a_rows[warp][first + lane] = i < rows && k < depth ? __ldg(args.a + (row + i * S::PERIOD) * args.lda + k) : 0;
  }
  __syncwarp();

  float* c = args.c + row * args.ldc + column;
  const auto walk_down = [&](auto write) {
#pragma unroll 2
    for (int i = 0; i < rows; ++i, c += S::PERIOD * args.ldc) {
      float sums[S::TN] = {};
      multiply_row<S>(sums, a_rows[warp] + i * S::BK, b);
      write(sums);
    }
  };
  if (__all_sync(~0u, inside[0] && inside[S::TN - 1]) && args.beta == 0.0f) {
    walk_down([&](const float* sums) {
      const float alpha = args.alpha;
      __stwb(reinterpret_cast<float4*>(c), float4{alpha * sums[0], alpha * sums[1], alpha * sums[2], alpha * sums[3]});
    });
  } else {
    walk_down([&](const float* sums) {
      float old[S::TN];
#pragma unroll
      for (int j = 0; j < S::TN; ++j) old[j] = inside[j] && args.beta != 0.0f ? c[j] : 0.0f;
#pragma unroll
      for (int j = 0; j < S::TN; ++j) {
        if (inside[j]) c[j] = args.alpha * sums[j] + args.beta * old[j];
      }
    });
  }
}

template <class S>
SgemmStatus run_short_k(const SgemmArgs& args, SgemmPlan& plan) {
  plan.name_path("short K, %dx%dx%d tiles", S::BM, S::BN, S::BK);
  if (args.plan_only) return SgemmStatus::ok;

  const int64_t strips = ceil_div(args.n + S::PERIOD - 1, S::BN), tiles = ceil_div(args.m, S::BM) * strips;
  short_k<S><<<tiles*(S::PERIOD / S::WARPS), 32 * S::WARPS, 0, args.stream>>>(args, strips);
  return plan.launched();
}

}  // namespace
