// Splitting K across blocks, for kernels with too few outputs to fill the GPU. Slice blockIdx.y leaves its sums in the
// workspace, and a second kernel adds the slices in a fixed order, so every call gives the same bits.
#pragma once

#include <algorithm>

#include "card.cuh"
#include "dependent_launch.cuh"
#include "store_output.cuh"

namespace {

// Of all the batch's products. Arguments that a launcher made for itself may leave `batch` at 0.
__host__ __device__ inline int64_t output_count(const SgemmArgs& args) {
  return (args.batch > 1 ? args.batch : 1) * args.m * args.n;
}

struct Slices {
  int count;
  int64_t depth;  // of K in each, but for the last

  // At most `wanted` slices, each a multiple of `step` deep.
  Slices(int64_t k, int64_t wanted, int step) {
    depth = ceil_div(ceil_div(k, std::max<int64_t>(wanted, 1)), step) * step;
    count = ceil_div(k, depth);
  }

  size_t workspace_bytes(const SgemmArgs& args) const {
    return count == 1 ? 0 : sizeof(float) * count * output_count(args);
  }

  __device__ int64_t begin() const { return blockIdx.y * depth; }
  __device__ int64_t end(const SgemmArgs& args) const { return min(begin() + depth, args.k); }

  // Hands over this slice's sum for one output, unless that lies outside C.
  __device__ void store(const SgemmArgs& args, int64_t row, int64_t column, float sum, int64_t product = 0) const {
    if (row >= args.m || column >= args.n) return;
    if (count == 1) {
      store_output(args, product, row, column, sum);
    } else {
      float* const slice = static_cast<float*>(args.workspace) + blockIdx.y * output_count(args);
      slice[(product * args.m + row) * args.n + column] = sum;
    }
  }
};

constexpr int ADD_THREADS = 256, ADD_BATCH = 8;

// threadIdx.x counts outputs. When slices are many, threadIdx.y shares them out.
__global__ void __launch_bounds__(ADD_THREADS) add_slices(const SgemmArgs args, int count) {
  __shared__ float shares[ADD_THREADS];
  const int outputs = output_count(args), output = blockIdx.x * blockDim.x + threadIdx.x;
  const int line = output / int(args.n), column = output % int(args.n);
  const int product = line / int(args.m), row = line % int(args.m);
  const float* slices = static_cast<const float*>(args.workspace) + output;
  dependent::wait();

  float sum = 0.0f;
  for (int first = threadIdx.y * ADD_BATCH; first < count && output < outputs; first += blockDim.y * ADD_BATCH) {
    float parts[ADD_BATCH];
#pragma unroll
    for (int i = 0; i < ADD_BATCH; ++i) parts[i] = first + i < count ? __ldcg(slices + (first + i) * outputs) : 0.0f;
#pragma unroll
    for (const float part : parts) sum += part;
  }
  shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y > 0 || output >= outputs) return;
  for (int y = 1; y < blockDim.y; ++y) sum += shares[y * blockDim.x + threadIdx.x];
  store_output(args, product, row, column, sum);
}

// Follows the kernel that computed the slices, which has called dependent::allow().
inline void join_slices(const SgemmArgs& args, const Card& card, const Slices& slices) {
  if (slices.count == 1) return;
  const int sharers = slices.count <= ADD_BATCH ? 1 : slices.count <= 8 * ADD_BATCH ? 4 : 16;
  const dim3 block(ADD_THREADS / sharers, sharers);
  dependent::launch(add_slices, ceil_div(output_count(args), block.x), block, args.stream, card.hopper, args,
                    slices.count);
}

}  // namespace
