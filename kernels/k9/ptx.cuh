// The sm_90a instructions that k9 needs beyond tma.cuh.
#pragma once

#include "tma.cuh"

namespace k9::ptx {

// wgmma's description of a shared-memory operand whose rows are 64 halves, in TMA's 128-byte swizzle.
// Adding 1 to it moves on by 16 bytes.
__device__ inline uint64_t describe_operand(const void* tile) {
  constexpr uint64_t SWIZZLE_128B = 1ull << 62, EIGHT_ROWS_APART = uint64_t{1024 / 16} << 32;
  return SWIZZLE_128B | EIGHT_ROWS_APART | (tma::shared_address(tile) & 0x3ffff) / 16;
}

#define K9_SUMS_8(i)                                                                                          \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), \
      "+f"(d[i + 7])
#define K9_SUMS_16(i) K9_SUMS_8(i), K9_SUMS_8(i + 8)
#define K9_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define K9_NAMES_32 K9_NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define K9_NAMES_48 K9_NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define K9_NAMES_64 K9_NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define K9_WGMMA(N, SUMS, INPUTS, ...)                                                                     \
  template <bool ADD>                                                                                      \
  __device__ inline void wgmma(float (&d)[N / 2], const uint32_t (&a)[4], uint64_t b) {                    \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.f16.f16 {" SUMS "}, " INPUTS ", 1, 1, 0;" \
                 : __VA_ARGS__                                                                             \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{ADD}));                     \
  }

// Starts d = a·bᵀ, or d += a·bᵀ, for the warpgroup: a is 64×16 in registers, b is N×16 in shared memory.
K9_WGMMA(32, K9_NAMES_16, "{%16, %17, %18, %19}, %20, %21", K9_SUMS_16(0))
K9_WGMMA(64, K9_NAMES_32, "{%32, %33, %34, %35}, %36, %37", K9_SUMS_16(0), K9_SUMS_16(16))
K9_WGMMA(96, K9_NAMES_48, "{%48, %49, %50, %51}, %52, %53", K9_SUMS_16(0), K9_SUMS_16(16), K9_SUMS_16(32))
K9_WGMMA(128, K9_NAMES_64, "{%64, %65, %66, %67}, %68, %69", K9_SUMS_16(0), K9_SUMS_16(16), K9_SUMS_16(32),
         K9_SUMS_16(48))

__device__ inline void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Keeps the compiler from moving work on these values across this point.
template <int COUNT>
__device__ inline void pin(float (&values)[COUNT]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}

template <int COUNT>
__device__ inline void wgmma_wait(float (&d)[COUNT]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(d);
}

template <int REGISTERS>
__device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS>
__device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

// True in one lane of the warp. Unlike a test of the lane's number, it lets that lane use the uniform registers.
__device__ inline bool elected() {
  uint32_t chosen;
  asm volatile(
      "{\n"
      ".reg .pred chosen;\n"
      "elect.sync _|chosen, 0xffffffff;\n"
      "selp.u32 %0, 1, 0, chosen;\n"
      "}"
      : "=r"(chosen));
  return chosen;
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory");
}

// Arrives on the same barrier in the cluster's block of that rank.
__device__ inline void arrive_at(tma::Barrier& barrier, int rank) {
  asm volatile(
      "{\n"
      ".reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
      "}" ::"r"(tma::shared_address(&barrier)),
      "r"(rank)
      : "memory");
}

// tma::load into both blocks of a cluster of two, at the same address and on the same barrier in each.
__device__ inline void load_for_pair(void* to, const CUtensorMap& map, int row, int col, tma::Barrier& done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(tma::shared_address(to)),
      "l"(&map), "r"(col), "r"(row), "r"(tma::shared_address(&done)), "h"(uint16_t{0b11})
      : "memory");
}

// Programmatic dependent launch: the next kernel may start early, and waits before it reads this one's results.
__device__ inline void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
__device__ inline void await_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

// if (!(value >= floor) && enable != 0) marks |= mark. Written in C++, a run of these makes the compiler save up the
// comparisons' results, and spill.
__device__ inline void mark_unless_at_least(uint32_t& marks, uint32_t mark, float value, float floor, float enable) {
  asm volatile(
      "{\n"
      ".reg .pred enabled, below;\n"
      "setp.neu.f32 enabled, %4, 0.0;\n"
      "setp.ltu.and.f32 below, %2, %3, enabled;\n"
      "@below or.b32 %0, %0, %1;\n"
      "}"
      : "+r"(marks)
      : "r"(mark), "f"(value), "f"(floor), "f"(enable));
}

// Adds 1 and returns the old count. Writes before it are visible to whoever counts in later.
__device__ inline int count_in(int* counter) {
  int before;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(counter) : "memory");
  return before;
}

__device__ inline void prefetch(const void* line) { asm volatile("prefetch.global.L1 [%0];" ::"l"(line)); }

}  // namespace k9::ptx
