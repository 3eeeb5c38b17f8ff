// For batches of products that would each leave most of a large tile idle. A small block takes a whole product, and
// the many blocks on an SM hide each other's waits. The smallest products take a thread for each output.
#pragma once

#include "copies.cuh"
#include "factor.cuh"
#include "short_k_limits.cuh"
#include "store_output.cuh"

namespace {

// M and N are at most SIDE. A thread has TM adjacent rows, and TN columns that lie LANES apart.
template <int SIDE_, int TM_, int TN_>
struct Small {
  static constexpr int SIDE = SIDE_, TM = TM_, TN = TN_, LANES = SIDE / TN, THREADS = SIDE / TM * LANES;
  static constexpr int BK = 32, LINE = SIDE + 4;
};

template <class S>
__global__ void __launch_bounds__(S::THREADS) block_a_product(const SgemmArgs args, const Factor a, const Factor b) {
  __shared__ __align__(16) float a_lines[S::BK][S::LINE], b_lines[S::BK][S::LINE];
  const int row = threadIdx.x / S::LANES * S::TM, column = threadIdx.x % S::LANES;

  float sums[S::TM][S::TN] = {};
  for (int64_t first = 0; first < args.k; first += S::BK) {
    const int depth = min(args.k - first, int64_t(S::BK));
    const auto copy = [&](const void* to, const Factor& from) {
      copy_panel<S::THREADS, S::SIDE, S::LINE>(async_copy::shared_address(to), from.at(blockIdx.x, 0, first),
                                               from.along_k, from.side_step, from.k_step, from.side, depth);
    };
    if (first > 0) __syncthreads();
    copy(a_lines, a);
    copy(b_lines, b);
    async_copy::wait_all();
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < depth; ++k) {
#pragma unroll
      for (int i = 0; i < S::TM; ++i) {
#pragma unroll
        for (int j = 0; j < S::TN; ++j) sums[i][j] += a_lines[k][row + i] * b_lines[k][column + j * S::LANES];
      }
    }
  }
#pragma unroll
  for (int j = 0; j < S::TN; ++j) {
    const int own = column + j * S::LANES, rows = own < int(args.n) ? int(args.m) - row : 0;
    const float bias = args.bias && rows > 0 ? __ldg(args.bias + own) : NO_BIAS;
    float* c = args.c + blockIdx.x * args.stride_c + row * args.ldc + own;
#pragma unroll
    for (int i = 0; i < S::TM; ++i, c += args.ldc) {
      if (i < rows) store_biased(c, sums[i][j], args.alpha, args.beta, bias);
    }
  }
}

constexpr int OUTPUT_THREADS = 256;

__global__ void __launch_bounds__(OUTPUT_THREADS)
    thread_an_output(const SgemmArgs args, const Factor a, const Factor b) {
  const uint64_t output = uint64_t(blockIdx.x) * OUTPUT_THREADS + threadIdx.x;
  const uint64_t line = output / args.n, product = line / args.m;
  if (product >= args.batch) return;
  const int64_t row = line - product * args.m, column = output - line * args.n;
  const float *from_a = a.at(product, row, 0), *from_b = b.at(product, column, 0);
  float sum = 0.0f;
#pragma unroll 4
  for (int64_t k = 0; k < args.k; ++k, from_a += a.k_step, from_b += b.k_step) sum += __ldg(from_a) * __ldg(from_b);
  store_output(args, product, row, column, sum);
}

template <class S>
SgemmStatus run_block_a_product(const SgemmArgs& args, SgemmPlan& plan) {
  plan.name_path("small products, a %dx%d block each", S::SIDE, S::SIDE);
  if (args.plan_only) return SgemmStatus::ok;
  block_a_product<S><<<args.batch, S::THREADS, 0, args.stream>>>(args, Factor::a(args), Factor::b(args));
  return plan.launched();
}

inline SgemmStatus run_small_products(const SgemmArgs& args, SgemmPlan& plan) {
  const int64_t side = std::max(args.m, args.n);
  if (args.batch <= LARGEST_TILED_BATCH) {
    if (side > 32) return run_block_a_product<Small<LARGEST_SMALL_SIDE, 8, 4>>(args, plan);
    if (side > 16) return run_block_a_product<Small<32, 8, 2>>(args, plan);
    if (side > 8) return run_block_a_product<Small<16, 2, 2>>(args, plan);
  }
  plan.name_path("small products, a thread an output");
  if (args.plan_only) return SgemmStatus::ok;
  const unsigned blocks = ceil_div(args.batch * args.m * args.n, OUTPUT_THREADS);
  thread_an_output<<<blocks, OUTPUT_THREADS, 0, args.stream>>>(args, Factor::a(args), Factor::b(args));
  return plan.launched();
}

}  // namespace
