// Stand-in for CUDA's driver: the GPU's memory is the host's, and work is done at once.
#include <cuda.h>

#include "log.h"

static const auto CAPTURING = reinterpret_cast<CUstream>(0xca);

static CUresult copy(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), CUDA_SUCCESS; }
static char* at(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return *device = 0, CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* major, CUdevice_attribute, CUdevice) {
  return *major = mood("ampere") ? 8 : 9, CUDA_SUCCESS;
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { return note("synchronise %p", stream), CUDA_SUCCESS; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return *status = CUstreamCaptureStatus(stream == CAPTURING), CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) { return *address = CUdeviceptr(malloc(bytes)), CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr address) { return free(at(address)), CUDA_SUCCESS; }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) { return copy(at(to), from, bytes); }
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) { return copy(to, at(from), bytes); }
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* p, CUstream) {
  if (p->WidthInBytes > p->srcPitch || p->WidthInBytes > p->dstPitch) return CUDA_ERROR_INVALID_VALUE;
  char* const to = p->dstMemoryType == CU_MEMORYTYPE_HOST ? static_cast<char*>(p->dstHost) : at(p->dstDevice);
  for (size_t i = 0; i < p->Height; ++i)
    copy(to + i * p->dstPitch, at(p->srcDevice) + i * p->srcPitch, p->WidthInBytes);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps*) { return *pool = CUmemoryPool(1), CUDA_SUCCESS; }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute which, void* value) {
  if (which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) note("keep %zu MiB", *static_cast<size_t*>(value) >> 20);
  return CUDA_SUCCESS;
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool, CUstream stream) {
  if (mood("full")) return CUDA_ERROR_OUT_OF_MEMORY;
  note("allocate %p", stream);
  return cuMemAlloc(address, bytes);
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { return note("free %p", stream), cuMemFree(address); }
