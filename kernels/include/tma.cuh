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
  static void* const found = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return function;
  }();
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found);
}

// `count` matrices that lie `stride` elements apart, which must come to a multiple of 16 bytes.
struct Stack {
  int64_t count, stride;
};

// Describes a row-major matrix that is copied in boxes of box_rows × box_cols (each at most 256). What a box covers
// outside the matrix reads as zero. With a swizzle, a box's row must fit its span (32, 64 or 128 bytes). A map of a
// stack is for the load() that names one of its matrices.
template <class T>
inline cudaError_t describe(CUtensorMap& map, const T* data, int64_t rows, int64_t cols, int64_t ld, int box_rows,
                            int box_cols, CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE, Stack stack = {}) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, __half>);
  const auto encode = encoder();
  if (encode == nullptr) return cudaErrorNotSupported;
  const auto type = std::is_same_v<T, float> ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  const cuuint64_t size[] = {cuuint64_t(cols), cuuint64_t(rows), cuuint64_t(stack.count)};
  const cuuint64_t bytes[] = {ld * sizeof(T), (stack.count > 1 ? stack.stride : ld) * sizeof(T)};
  const cuuint32_t box[] = {cuuint32_t(box_cols), cuuint32_t(box_rows), 1}, step[] = {1, 1, 1};
  const CUresult result = encode(&map, type, stack.count ? 3 : 2, const_cast<T*>(data), size, bytes, box, step,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

using async_copy::shared_address;

// An async_copy::Barrier that is declared as a variable in shared memory.
struct Barrier {
  uint64_t state;

  __device__ async_copy::Barrier handle() const { return {shared_address(this)}; }

  // One thread initialises, calls publish_barriers(), and then the block synchronises.
  __device__ void init(int arrivals) { handle().init(arrivals); }
  __device__ void arrive() { handle().arrive(); }
  __device__ void arrive_expecting(uint32_t bytes) { handle().arrive_expecting(bytes); }
  __device__ void wait(uint32_t parity) { handle().wait(parity); }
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

// The same from one matrix of a stack, to a shared address.
__device__ inline void load(uint32_t to, const CUtensorMap& map, int matrix, int row, int col,
                            async_copy::Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
      :
      : "r"(to), "l"(&map), "r"(col), "r"(row), "r"(matrix), "r"(done.address)
      : "memory");
}

}  // namespace tma
