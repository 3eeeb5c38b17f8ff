// The real kernels of passes.cu, run on the CPU. Blocks follow each other, and a block's threads take turns from one
// __syncthreads() to the next.
#include <cuda_runtime.h>
#include <ucontext.h>

#include <cmath>
#include <functional>
#include <vector>

#include "log.h"

#undef __shared__
#define __shared__ thread_local  // which, unlike static, may follow extern
#define __launch_bounds__(...)
#define __ldg *
#define __ldcg *
#define rsqrtf(x) (1 / sqrtf(x))
#define cudaFuncSetAttribute(...)
#define cudaLaunchKernelEx run_grid
using std::abs, std::min;

static uint3 threadIdx, blockIdx;
static ucontext_t scheduler;
static std::vector<ucontext_t> threads;
static std::function<void()> body;
static bool waiting;

static void __syncthreads() { waiting = true, swapcontext(&threads[threadIdx.x], &scheduler); }

template <class Kernel, class... Values>
static cudaError_t run_grid(const cudaLaunchConfig_t* config, Kernel kernel, const Values&... values) {
  constexpr size_t STACK = 32 << 10;
  static std::vector<char> stacks(1024 * STACK);
  threads.resize(config->blockDim.x);
  body = [&] { kernel(values...); };
  for (blockIdx.x = 0; blockIdx.x < config->gridDim.x && !mood("idle"); ++blockIdx.x) {
    for (size_t i = 0; i < threads.size(); ++i) {
      getcontext(&threads[i]);
      threads[i].uc_stack = {&stacks[i * STACK], 0, STACK}, threads[i].uc_link = &scheduler;
      makecontext(&threads[i], [] { body(); }, 0);
    }
    // Blocks alternate in the order of their threads, so that a missing barrier shows.
    do {
      waiting = false;
      for (size_t i = 0; i < threads.size(); ++i) {
        threadIdx.x = blockIdx.x % 2 ? threads.size() - 1 - i : i;
        swapcontext(&scheduler, &threads[threadIdx.x]);
      }
    } while (waiting);
  }
  return cudaSuccess;
}

#include "passes.cu"

namespace {
thread_local SubstitutionShared dynamic_shared[1];
}
