// Stand-in: just enough of CUDA's runtime for sgemm.cuh to compile as C++.
#pragma once
#include <cstddef>
#define __host__
#define __device__
using cudaStream_t = void*;
enum cudaError_t { cudaSuccess };
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return ""; }
