// A product with only a few rows or a few columns, where reading the wide operand is the whole cost. Since
// Cᵀ = Bᵀ·Aᵀ, the two cases differ only in where an output goes.
#pragma once

#include "../k7/factor.cuh"
#include "opaque.cuh"
#include "split_k.cuh"

namespace {

struct Thin {
  Factor thin, wide;
  bool thin_is_a;

  static Thin few_rows(const SgemmArgs& args) { return {Factor::a(args), Factor::b(args), true}; }
  static Thin few_columns(const SgemmArgs& args) { return {Factor::b(args), Factor::a(args), false}; }

  // A block takes WIDTH of the wide side, and the products' blocks follow each other in the grid.
  template <int WIDTH>
  int64_t blocks(const SgemmArgs& args) const {
    return args.batch * ceil_div(wide.side, WIDTH);
  }

  struct Place {
    unsigned product;
    int64_t first;  // on the wide side
  };

  // Each call computes it anew, so that a kernel need not hold it in registers through its loop.
  template <int WIDTH>
  __device__ Place place(int offset = 0) const {
    const unsigned block = opaque(blockIdx.x), blocks_each = opaque(unsigned(ceil_div(uint64_t(wide.side), WIDTH)));
    const unsigned product = blocks_each == gridDim.x ? 0 : block / blocks_each;
    return {product, int64_t(block - product * blocks_each) * WIDTH + offset};
  }

  __device__ void store(const SgemmArgs& args, const Slices& slices, unsigned product, int64_t on_thin, int64_t on_wide,
                        float sum) const {
    slices.store(args, thin_is_a ? on_thin : on_wide, thin_is_a ? on_wide : on_thin, sum, product);
  }
};

// Slices whose depth fits an int, which saves a kernel a register where it has none to spare.
inline Slices short_slices(const SgemmArgs& args, int64_t wanted, int step) {
  return {args.k, std::max(wanted, ceil_div(args.k, 1 << 30)), step};
}

// Starts a kernel over the slices, and then their join.
template <class Kernel>
SgemmStatus launch_thin(Kernel kernel, int64_t blocks, int threads, size_t shared_bytes, const SgemmArgs& args,
                        const Thin& problem, const Slices& slices, SgemmPlan& plan, const Card& card) {
  plan.workspace_bytes = slices.workspace_bytes(args);
  if (args.plan_only) return SgemmStatus::ok;
  if (plan.lacks_workspace(args)) return SgemmStatus::failed;

  kernel<<<dim3(blocks, slices.count), threads, shared_bytes, args.stream>>>(args, problem, slices);
  join_slices(args, card, slices);
  return plan.launched();
}

}  // namespace
