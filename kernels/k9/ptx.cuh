// The sm_90a instructions that k9 needs beyond tma.cuh and wgmma.cuh.
#pragma once

#include "tma.cuh"

namespace k9::ptx {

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
__device__ inline void arrive_at(async_copy::Barrier barrier, int rank) {
  asm volatile(
      "{\n"
      ".reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
      "}" ::"r"(barrier.address),
      "r"(rank)
      : "memory");
}

// Adds to the same variable in the cluster's block of that rank, before any later arrival there.
__device__ inline void add_at(unsigned& variable, unsigned value, int rank) {
  asm volatile(
      "{\n"
      ".reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "red.relaxed.cluster.shared::cluster.add.u32 [remote], %2;\n"
      "fence.acq_rel.cluster;\n"
      "}" ::"r"(tma::shared_address(&variable)),
      "r"(rank), "r"(value)
      : "memory");
}

// tma::load into both blocks of a cluster of two, at the same address and on the same barrier in each.
__device__ inline void load_for_pair(uint32_t to, const CUtensorMap& map, int matrix, int row, int col,
                                     async_copy::Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(col), "r"(row), "r"(matrix), "r"(done.address), "h"(uint16_t{0b11})
      : "memory");
}

// One lane arrives for the warp, once all of its lanes are here.
__device__ inline void arrive_as_warp(async_copy::Barrier barrier) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) barrier.arrive();
}

// Written in C++, this becomes a jump to the kernel's far end.
__device__ inline void exit_unless(bool stay) {
  asm volatile("{ .reg .pred stay; setp.ne.s32 stay, %0, 0; @!stay exit; }" ::"r"(int{stay}) : "memory");
}

// Shared memory by its 32-bit address. Made into pointers, the addresses of B's four layouts hang nvcc 13.0.
__device__ inline float shared_float(uint32_t from) {
  float x;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(x) : "r"(from));
  return x;
}

__device__ inline float2 shared_float2(uint32_t from) {
  float2 x;
  asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(x.x), "=f"(x.y) : "r"(from));
  return x;
}

__device__ inline double2 shared_double2(uint32_t from) {
  double2 x;
  asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(x.x), "=d"(x.y) : "r"(from));
  return x;
}

__device__ inline void store_shared(uint32_t to, uint32_t x) {
  asm volatile("st.shared.b32 [%0], %1;" ::"r"(to), "r"(x));
}
__device__ inline void store_shared(uint32_t to, double x) {
  asm volatile("st.shared.f64 [%0], %1;" ::"r"(to), "d"(x));
}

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

// Keeps the compiler from putting off the work that makes x, whose operands would then stay in registers.
__device__ inline float settled(float x) {
  asm volatile("" : "+f"(x));
  return x;
}

// if (x == y) kept = value. Written in C++, a run of these over an array could move it to local memory.
__device__ inline void replace_if_equal(float& kept, float value, int x, int y) {
  asm volatile("{ .reg .pred equal; setp.eq.s32 equal, %2, %3; @equal mov.f32 %0, %1; }"
               : "+f"(kept)
               : "f"(value), "r"(x), "r"(y));
}

// d += a·b for the warp, in FP64: a is 16×8 and b is 8×8.
__device__ inline void dmma(double* d, const double (&a)[4], double2 b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b.x), "d"(b.y));
}

// Adds 1 and returns the old count. Writes before it are visible to whoever counts in later.
__device__ inline int count_in(int* counter) {
  int before;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(counter) : "memory");
  return before;
}

// Predicated accesses to global memory. Written in C++, they become branches, and a float2 two stores.
__device__ inline float load_if(bool wanted, const float* from, float otherwise = 0) {
  float x = otherwise;
  asm volatile("{ .reg .pred wanted; setp.ne.s32 wanted, %1, 0; @wanted ld.global.f32 %0, [%2]; }"
               : "+f"(x)
               : "r"(int{wanted}), "l"(from)
               : "memory");
  return x;
}

__device__ inline void store_if(bool wanted, float* to, float x) {
  asm volatile("{ .reg .pred wanted; setp.ne.s32 wanted, %0, 0; @wanted st.global.f32 [%1], %2; }" ::"r"(int{wanted}),
               "l"(to), "f"(x)
               : "memory");
}

__device__ inline void store_if(bool wanted, float* to, float x, float y) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.s32 wanted, %0, 0; @wanted st.global.v2.f32 [%1], {%2, %3}; }" ::"r"(int{wanted}),
      "l"(to), "f"(x), "f"(y)
      : "memory");
}

__device__ inline void prefetch(const void* line) { asm volatile("prefetch.global.L1 [%0];" ::"l"(line)); }
__device__ inline void prefetch_into_l2(const void* line) { asm volatile("prefetch.global.L2 [%0];" ::"l"(line)); }
__device__ inline void prefetch(const CUtensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

}  // namespace k9::ptx
