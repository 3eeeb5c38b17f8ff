// CUDA's driver, which serves programs of any toolkit. It is found at run time: this library also enters processes, and
// machines, that have none.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include "product.h"

namespace preload {

struct Driver {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  bool complete = library;

  void* find(const char* name) {
    void* const address = library ? dlsym(library, name) : nullptr;
    complete &= address != nullptr;
    return address;
  }

// In two steps, since cuda.h defines some names as their versioned forms.
#define QUOTED(name) #name
#define DRIVER_FUNCTION(name) decltype(&::name) const name = reinterpret_cast<decltype(&::name)>(find(QUOTED(name)))
  DRIVER_FUNCTION(cuCtxGetDevice);
  DRIVER_FUNCTION(cuDeviceGetAttribute);
  DRIVER_FUNCTION(cuMemAllocFromPoolAsync);
  DRIVER_FUNCTION(cuMemFreeAsync);
  DRIVER_FUNCTION(cuMemPoolCreate);
  DRIVER_FUNCTION(cuMemPoolSetAttribute);
  DRIVER_FUNCTION(cuMemcpy2DAsync);
  DRIVER_FUNCTION(cuStreamIsCapturing);
  DRIVER_FUNCTION(cuStreamSynchronize);
  DRIVER_FUNCTION(cuThreadExchangeStreamCaptureMode);
};

inline const Driver& driver() { return lasting<Driver>(); }

// While any thread captures a graph, CUDA refuses calls such as allocations, and ruins that capture, unless the calling
// thread says that they are safe. Ours are: the workspace never passes between a graph and other work.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

inline bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status{};
  return driver().cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Queues a copy of rows × columns floats, and says whether it was accepted.
inline bool copy_rows(float* to, int64_t to_ld, const float* from, int64_t from_ld, int64_t rows, int64_t columns,
                      CUstream stream, bool to_host = false) {
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = reinterpret_cast<CUdeviceptr>(from);
  copy.srcPitch = from_ld * sizeof(float);
  copy.dstMemoryType = to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_UNIFIED;
  copy.dstHost = to;
  copy.dstDevice = reinterpret_cast<CUdeviceptr>(to);
  copy.dstPitch = to_ld * sizeof(float);
  copy.WidthInBytes = columns * sizeof(float);
  copy.Height = rows;
  return driver().cuMemcpy2DAsync(&copy, stream) == CUDA_SUCCESS;
}

// Queues a copy of matrices that are shaped as the product's C. What lies between their rows is not touched.
inline bool copy_like_c(const Product& p, float* to, const Matrices& from) {
  const bool stacked = p.stride_c == p.m * p.ldc && from.stride == p.m * from.ld;
  for (int64_t i = 0; i < (stacked ? 1 : p.batch); ++i) {
    const int64_t rows = stacked ? p.batch * p.m : p.m;
    if (!copy_rows(to + i * p.stride_c, p.ldc, from.data + i * from.stride, from.ld, rows, p.n, p.stream)) return false;
  }
  return true;
}

}  // namespace preload
