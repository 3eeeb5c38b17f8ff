// The tensor cores' roof: nothing but matrix instructions, on operands that never leave the SM.
// The operands are pseudo-random, since zeros draw less power and would run at a clock that no real product sees.
#include <cuda_runtime.h>

#include <cstdint>

namespace {

constexpr int THREADS = 256, BLOCKS_PER_SM = 2;
// A warp's share of one iteration: STEPS products of 16 × N × (32 bytes of K), whichever instruction does them.
constexpr int STEPS = 8, N = 128;

// In the order of TENSOR_TYPES in build/probes.py.
enum Type { FP16, BF16, TF32, FP8, TYPES };
constexpr int ELEMENT_BYTES[TYPES] = {2, 2, 4, 1};
// Ada brought FP8, and CUDA 12.4 its mma.sync.
#define COMPILES_FP8_MMA (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204)

// A word of values, of either sign and between 0.5 and 1 in magnitude.
template <Type TYPE>
__device__ uint32_t operand(uint32_t seed) {
  uint32_t bits = (seed + 1) * 0x9e3779b1u;
  bits = (bits ^ bits >> 15) * 0x85ebca77u;
  if (TYPE == FP16) return bits & 0x83ff83ff | 0x38003800;
  if (TYPE == BF16) return bits & 0x807f807f | 0x3f003f00;
  return TYPE == TF32 ? bits & 0x807fe000 | 0x3f000000 : bits & 0x87878787 | 0x30303030;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define SUMS_4(i) "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 1), SUMS_4(i + 2), SUMS_4(i + 3)
#define WGMMA(SHAPE_AND_TYPES, FLAGS)                                                                             \
  asm volatile("wgmma.mma_async.sync.aligned." SHAPE_AND_TYPES                                                    \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20," \
               " %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39,"  \
               " %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58,"  \
               " %59, %60, %61, %62, %63}, {%64, %65, %66, %67}, %68, " FLAGS ";"                                 \
               : SUMS_16(0), SUMS_16(4), SUMS_16(8), SUMS_16(12)                                                  \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))

template <Type TYPE>
__device__ void multiply(float (&d)[N / 8][4], const uint32_t (&a)[4], int iterations) {
  constexpr int ROW_WORDS = 32;  // 128 bytes of K, swizzled
  __shared__ __align__(1024) uint32_t tile[N * ROW_WORDS];
  for (int i = threadIdx.x; i < N * ROW_WORDS; i += THREADS) tile[i] = operand<TYPE>(~i);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  const uint64_t descriptor = 1ull << 62 | uint64_t{1024 / 16} << 32 | (__cvta_generic_to_shared(tile) & 0x3ffff) / 16;
  for (int i = 0; i < iterations; ++i) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const uint64_t b = descriptor + step % 4 * 2;
      if constexpr (TYPE == FP16) {
        WGMMA("m64n128k16.f32.f16.f16", "1, 1, 1, 0");
      } else if constexpr (TYPE == BF16) {
        WGMMA("m64n128k16.f32.bf16.bf16", "1, 1, 1, 0");
      } else if constexpr (TYPE == FP8) {
        WGMMA("m64n128k32.f32.e4m3.e4m3", "1, 1, 1");
      } else {
        WGMMA("m64n128k8.f32.tf32.tf32", "1, 1, 1");
      }
    }
    // The SM's other warpgroups keep the tensor cores busy during this wait.
    asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
  }
}

#else

#define MMA(SHAPE_AND_TYPES)                                                                                          \
  asm volatile("mma.sync.aligned." SHAPE_AND_TYPES " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(d[j][0]), "+f"(d[j][1]), "+f"(d[j][2]), "+f"(d[j][3])                                           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[j]), "r"(b[j + 1]))

template <Type TYPE>
__device__ void multiply(float (&d)[N / 8][4], const uint32_t (&a)[4], int iterations) {
#if __CUDA_ARCH__ >= 800
  uint32_t b[N / 8 + 1];
#pragma unroll
  for (int j = 0; j <= N / 8; ++j) b[j] = operand<TYPE>(~(threadIdx.x * N + j));
  for (int i = 0; i < iterations * STEPS; ++i) {
#pragma unroll
    for (int j = 0; j < N / 8; ++j) {
      if constexpr (TYPE == FP16) {
        MMA("m16n8k16.row.col.f32.f16.f16.f32");
      } else if constexpr (TYPE == BF16) {
        MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
      } else if constexpr (TYPE == FP8) {
#if __CUDA_ARCH__ >= 890 && COMPILES_FP8_MMA
        MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
#endif
      } else {
        MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
      }
    }
  }
#endif
}

#endif

template <Type TYPE>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) tensor_loop(int iterations, float* sink) {
  uint32_t a[4];
  for (int i = 0; i < 4; ++i) a[i] = operand<TYPE>(4 * threadIdx.x + i);
  float d[N / 8][4] = {};
  multiply<TYPE>(d, a, iterations);
  float total = 0;
#pragma unroll
  for (const auto& sums : d) total += sums[0] + sums[1] + sums[2] + sums[3];
  if (isnan(total)) *sink = total;  // never, but it keeps the sums alive
}

}  // namespace

// Launches the loop for a `type` and reports its FLOPs: none if the card lacks that type.
// 1000 iterations take about 1 ms on an H100.
extern "C" int ridgepoint_tensor_roof(int type, int iterations, float* sink, cudaStream_t stream, double* flops) {
  if (type < 0 || type >= TYPES) return cudaErrorInvalidValue;
  void (*const loops[TYPES])(int, float*) = {tensor_loop<FP16>, tensor_loop<BF16>, tensor_loop<TF32>, tensor_loop<FP8>};
  const auto loop = loops[type];
  int device = 0, sms = 0;
  cudaFuncAttributes built{};
  cudaError_t error = cudaGetDevice(&device);
  if (error == cudaSuccess) error = cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
  if (error == cudaSuccess) error = cudaFuncGetAttributes(&built, loop);
  if (error != cudaSuccess) return error;
  if (built.ptxVersion < 80) return cudaErrorNotSupported;
  if (type == FP8 && (built.ptxVersion < 89 || !COMPILES_FP8_MMA)) return *flops = 0, cudaSuccess;

  const int blocks = sms * BLOCKS_PER_SM, k = 32 / ELEMENT_BYTES[type];
  loop<<<blocks, THREADS, 0, stream>>>(iterations, sink);
  *flops = 2.0 * 16 * N * k * STEPS * iterations * blocks * (THREADS / 32);
  return cudaGetLastError();
}
