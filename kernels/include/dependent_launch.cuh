// A short second kernel that is started while the first still runs, so that no launch gap lies between them.
// This is Hopper's programmatic dependent launch. Elsewhere it is an ordinary launch, and the two calls do nothing.
#pragma once

#include <cuda_runtime.h>

namespace dependent {

// In the first kernel: once every block has called this or ended, the second may start.
__device__ inline void allow() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// In the second kernel: waits until the first has ended and its writes are visible.
__device__ inline void wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

struct Shape {
  dim3 grid, block;
  size_t shared_bytes = 0;
  unsigned cluster = 1;  // blocks along x; more than 1 needs Hopper
};

template <class... Parameters, class... Values>
cudaError_t launch(void (*kernel)(Parameters...), const Shape& shape, cudaStream_t stream, bool early,
                   const Values&... values) {
  cudaLaunchAttribute attributes[2] = {};
  unsigned count = 0;
  if (early) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {shape.cluster, 1, 1};
  }
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes, stream, attributes, count};
  return cudaLaunchKernelEx(&config, kernel, values...);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream, bool early,
            Parameters... parameters) {
  launch(kernel, Shape{grid, block}, stream, early, parameters...);
}

}  // namespace dependent
