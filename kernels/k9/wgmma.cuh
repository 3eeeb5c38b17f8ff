// Hopper's warpgroup matrix instruction, for FP16 or TF32 operands and FP32 sums.
#pragma once

#include "tma.cuh"

namespace k9::ptx {

// wgmma's description of a shared-memory operand whose rows are 128 bytes, in TMA's 128-byte swizzle.
// Adding 1 to it moves on by 16 bytes.
__device__ inline uint64_t describe_operand(uint32_t tile) {
  constexpr uint64_t SWIZZLE_128B = 1ull << 62, EIGHT_ROWS_APART = uint64_t{1024 / 16} << 32;
  return SWIZZLE_128B | EIGHT_ROWS_APART | (tile & 0x3ffff) / 16;
}

#define K9_SUMS_8(i)                                                                                          \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), \
      "+f"(d[i + 7])
#define K9_SUMS_16(i) K9_SUMS_8(i), K9_SUMS_8(i + 8)
#define K9_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define K9_NAMES_32 K9_NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define K9_NAMES_48 K9_NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define K9_NAMES_64 K9_NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define K9_WGMMA_AS(TYPE, INSTRUCTION, N, OPERANDS, ...)                                      \
  template <bool ADD>                                                                         \
  __device__ inline void wgmma(TYPE, float (&d)[N / 2], const uint32_t (&a)[4], uint64_t b) { \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #N INSTRUCTION " " OPERANDS ";"          \
                 : __VA_ARGS__                                                                \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{ADD}));        \
  }
#define K9_WGMMA(N, SUMS, INPUTS, ...)                                                    \
  K9_WGMMA_AS(Fp16, "k16.f32.f16.f16", N, "{" SUMS "}, " INPUTS ", 1, 1, 0", __VA_ARGS__) \
  K9_WGMMA_AS(Tf32, "k8.f32.tf32.tf32", N, "{" SUMS "}, " INPUTS ", 1, 1", __VA_ARGS__)

struct Fp16 {};
struct Tf32 {};

// Starts d = a·bᵀ, or d += a·bᵀ, for the warpgroup, over 32 bytes of K: a has 64 rows and is in registers, b has N
// rows and is in shared memory.
K9_WGMMA(32, K9_NAMES_16, "{%16, %17, %18, %19}, %20, %21", K9_SUMS_16(0))
K9_WGMMA(64, K9_NAMES_32, "{%32, %33, %34, %35}, %36, %37", K9_SUMS_16(0), K9_SUMS_16(16))
K9_WGMMA(96, K9_NAMES_48, "{%48, %49, %50, %51}, %52, %53", K9_SUMS_16(0), K9_SUMS_16(16), K9_SUMS_16(32))
K9_WGMMA(128, K9_NAMES_64, "{%64, %65, %66, %67}, %68, %69", K9_SUMS_16(0), K9_SUMS_16(16), K9_SUMS_16(32),
         K9_SUMS_16(48))

__device__ inline void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all committed products but the LATER last groups, and keeps the compiler from reading their sums any
// earlier.
template <int LATER, int COUNT>
__device__ inline void wgmma_wait(float (&d)[COUNT]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATER) : "memory");
#pragma unroll
  for (float& sum : d) asm volatile("" : "+f"(sum)::"memory");
}

}  // namespace k9::ptx
