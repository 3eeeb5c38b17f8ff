// Lays out the workspace and starts the two kernels.
#pragma once

#include "heuristics.cuh"
#include "product.cuh"
#include "split_a.cuh"

namespace k9 {

// Byte offsets. A's halves come first.
struct Workspace {
  size_t row_ranges, slice_sums, slices_done, bytes;

  Workspace(const SgemmArgs& args, const Choice& choice) {
    const Schedule& s = choice.schedule;
    const auto after = [](size_t start, size_t bytes) { return start + ceil_div(bytes, 256) * 256; };
    row_ranges = after(0, sizeof(float) * (choice.transposed ? args.n : args.m) * s.chunks * BK);
    slice_sums = after(row_ranges, sizeof(RowRange) * s.tiles_down * choice.bm);
    slices_done = after(slice_sums, choice.slice_bytes());
    bytes = after(slices_done, sizeof(int) * choice.cut_warps());
  }
};

inline Problem problem_of(const SgemmArgs& args, const Choice& choice) {
  Problem p{int(args.m), int(args.n),        int(args.k),        args.alpha,
            args.beta,   {args.a, args.lda}, {args.b, args.ldb}, {args.c, args.ldc}};
  if (choice.transposed) std::swap(p.m, p.n), std::swap(p.a, p.b);
  p.b_aligned = tma::can_address(p.b.data, p.b.ld);
  p.c_in_pairs = reinterpret_cast<uintptr_t>(args.c) % 8 == 0 && args.ldc % 2 == 0 && args.n % 2 == 0;
  const Workspace offsets(args, choice);
  char* const workspace = static_cast<char*>(args.workspace);
  p.a_halves = reinterpret_cast<uint32_t*>(workspace);
  p.row_ranges = reinterpret_cast<RowRange*>(workspace + offsets.row_ranges);
  p.slice_sums = reinterpret_cast<float4*>(workspace + offsets.slice_sums);
  p.slices_done = reinterpret_cast<int*>(workspace + offsets.slices_done);
  return p;
}

template <class T>
inline cudaError_t launch_tiling(const Problem& p, const Choice& choice, cudaStream_t stream) {
  const Schedule& schedule = choice.schedule;
  Maps maps{};
  cudaError_t error = describe_loads<T>(maps, p);
  if (error == cudaSuccess) {
    error = cudaFuncSetAttribute(split_product<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared<T>));
  }
  if (error != cudaSuccess) return error;

  launch_split_a<T::TRANSPOSED>(p, schedule.tiles_down * T::BM, choice.cut_warps(), stream);
  if (error = cudaGetLastError(); error != cudaSuccess) return error;
  // The product starts, and fetches its first chunks of B, while A is still being split.
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                       {cudaLaunchAttributeClusterDimension}};
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].val.clusterDim = {unsigned(schedule.cluster), 1, 1};
  const cudaLaunchConfig_t config{choice.blocks, T::THREADS, sizeof(Shared<T>), stream, attributes, 2};
  return cudaLaunchKernelEx(&config, split_product<T>, maps, p, schedule);
}

inline cudaError_t launch(const SgemmArgs& args, const Choice& choice) {
  cudaError_t error = cudaErrorInvalidConfiguration;
  Tilings::for_each([&](auto tiling) {
    if (tiling.BM == choice.bm && tiling.BN == choice.bn && tiling.TRANSPOSED == choice.transposed) {
      error = launch_tiling<decltype(tiling)>(problem_of(args, choice), choice, args.stream);
    }
  });
  return error;
}

}  // namespace k9
