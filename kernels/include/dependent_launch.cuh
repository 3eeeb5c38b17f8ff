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

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream, bool early,
            Parameters... parameters) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, block, 0, stream, &attribute, early ? 1u : 0u};
  cudaLaunchKernelEx(&config, kernel, parameters...);
}

}  // namespace dependent
