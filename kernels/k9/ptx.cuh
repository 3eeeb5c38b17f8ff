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

// One 8-byte store. The compiler splits an assigned float2 in two, to share code with the unaligned case.
__device__ inline void store_pair(float* to, float x, float y) {
  asm volatile("st.global.v2.f32 [%0], {%1, %2};" ::"l"(to), "f"(x), "f"(y) : "memory");
}

__device__ inline void prefetch(const void* line) { asm volatile("prefetch.global.L1 [%0];" ::"l"(line)); }

}  // namespace k9::ptx
