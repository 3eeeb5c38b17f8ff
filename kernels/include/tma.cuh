// Hopper's tensor memory accelerator (TMA) and the shared-memory barriers that its copies complete on.
// The device functions need sm_90 or later: call them under `#if __CUDA_ARCH__ >= 900`.
#pragma once

#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "async_copy.cuh"

namespace tma {

// Whether TMA can address a row-major matrix: its start and its rows must be 16-byte aligned.
template <class T>
inline bool can_address(const T* data, int64_t ld) {
  return reinterpret_cast<uintptr_t>(data) % 16 == 0 && ld * sizeof(T) % 16 == 0;
}

// The driver's encoder, found through the runtime so that nothing links libcuda. Null without a driver.
inline decltype(&cuTensorMapEncodeTiled) encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

// Describes a row-major matrix that is copied in boxes of box_rows × box_cols (each at most 256). What a box covers
// outside the matrix reads as zero. With a swizzle, a box's row must fit its span (32, 64 or 128 bytes).
template <class T>
inline cudaError_t describe(CUtensorMap& map, const T* data, int64_t rows, int64_t cols, int64_t ld, int box_rows,
                            int box_cols, CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, __half>);
  const auto encode = encoder();
  if (encode == nullptr) return cudaErrorNotSupported;
  const auto type = std::is_same_v<T, float> ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  const cuuint64_t size[] = {cuuint64_t(cols), cuuint64_t(rows)}, row_bytes[] = {ld * sizeof(T)};
  const cuuint32_t box[] = {cuuint32_t(box_cols), cuuint32_t(box_rows)}, step[] = {1, 1};
  const CUresult result =
      encode(&map, type, 2, const_cast<T*>(data), size, row_bytes, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

using async_copy::shared_address;

// An mbarrier in shared memory. A phase ends once all arrivals and all expected bytes are in; phases alternate in
// parity, starting with 0.
struct Barrier {
  uint64_t state;

  // One thread initialises, calls publish_barriers(), and then the block synchronises.
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // Arrives, and makes the phase wait for that many bytes of copies as well.
  __device__ void arrive_expecting(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // Waits for the end of the phase with this parity. On a new barrier, parity 1 returns at once.
  __device__ void wait(uint32_t parity) {
    asm volatile(
        "{\n"
        ".reg .pred done;\n"
        "again:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again;\n"
        "}" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }
};

// Makes freshly initialised barriers visible to the copy engine and to the rest of the cluster.
__device__ inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Orders this thread's ordinary shared-memory accesses before later ones by TMA or wgmma.
__device__ inline void fence_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Copies the box whose first element is (row, col). `map` is a __grid_constant__ parameter; `to` is 128-byte aligned,
// or 1024-byte aligned with a swizzle. The whole box counts towards `done`, even the part outside the matrix.
__device__ inline void load(void* to, const CUtensorMap& map, int row, int col, Barrier& done) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :
               : "r"(shared_address(to)), "l"(&map), "r"(col), "r"(row), "r"(shared_address(&done))
               : "memory");
}

}  // namespace tma
