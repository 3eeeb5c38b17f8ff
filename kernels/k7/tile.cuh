// The geometry of one block: its tile of C, each thread's share of that tile, and its ring of shared-memory stages.
#pragma once

#include "ring.cuh"

namespace {

constexpr int CONSUMERS = 256;  // threads that multiply: two warps for each of the SM's four schedulers
constexpr int PRODUCERS = 128;  // threads that copy: one warp for each scheduler
constexpr int PORTABLE_SHARED_BYTES = 99 * 1024;

// BM×BN outputs a block, TM×TN a thread, BK of K a stage. When the tile needs fewer threads than there are consumers,
// they form GROUPS groups that each take a slice of every stage, and add their sums at the end.
template <int BM_, int BN_, int BK_, int TM_, int TN_, int STAGES_, bool TURNS_B_ = false>
struct Tile {
  static constexpr int BM = BM_, BN = BN_, BK = BK_, TM = TM_, TN = TN_, STAGES = STAGES_;
  static constexpr bool TURNS_B = TURNS_B_;  // B is stored along K
  static constexpr int THREADS_M = BM / TM, THREADS_N = BN / TN;
  static constexpr int GROUPS = CONSUMERS / (THREADS_M * THREADS_N), GROUP_K = BK / GROUPS;

  static_assert(BM % TM == 0 && BN % TN == 0 && GROUPS * THREADS_M * THREADS_N == CONSUMERS);
  static_assert(TM % 4 == 0 && TN % 4 == 0 && BK % 8 == 0 && GROUP_K % 2 == 0);

  // A thread's rows and columns come in runs of four. Neighbouring threads own neighbouring runs, so their 16-byte
  // loads from shared memory never share a bank.
  __device__ static constexpr int row(int thread, int i) { return (i / 4 * THREADS_M + thread) * 4 + i % 4; }
  __device__ static constexpr int column(int thread, int j) { return (j / 4 * THREADS_N + thread) * 4 + j % 4; }

  // A stage holds BK lines of A, and then BK lines of B. copy_turning() needs padded lines, but the other copies are
  // slower into them, and B is often the larger operand.
  static constexpr int A_LINE = BM + 4, B_LINE = TURNS_B ? BN + 4 : BN, A_FLOATS = BK * A_LINE;
  // Its two barriers lie in the last line's padding, or else in a row of banks of their own.
  static constexpr int STAGE_FLOATS = A_FLOATS + BK * B_LINE - (B_LINE - BN);
  static constexpr int STAGE_BYTES = 4 * (A_FLOATS + BK * B_LINE) + (TURNS_B ? 0 : 128);
  static constexpr int SHARED_BYTES = STAGES * STAGE_BYTES;

  // An even share of the registers, 168 a thread, holds at most 96 sums and two sets of operands.
  static constexpr bool BORROWS_REGISTERS = TM * TN > 96;
  static constexpr bool PORTABLE = !BORROWS_REGISTERS && SHARED_BYTES <= PORTABLE_SHARED_BYTES;
  static constexpr float LOADS_PER_FMA = float(TM + TN) / (TM * TN);
};

// A consumer's place in the tile. A 16-byte shared load takes two cycles instead of four when lanes 1 apart, or lanes 2
// apart, read the same address. So bit 0 of the lane counts rows, and bit 1 columns.
template <class T>
struct Seat {
  static constexpr int LANES_N = T::THREADS_N < 8 ? T::THREADS_N : 8, LANES_M = 32 / LANES_N;
  static constexpr int WARPS_M = T::THREADS_M / LANES_M, WARPS_N = T::THREADS_N / LANES_N;
  static_assert(WARPS_M * LANES_M == T::THREADS_M && WARPS_N * LANES_N == T::THREADS_N);
  int group, m, n;

  __device__ Seat() {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    group = T::GROUPS == 1 ? 0 : warp / (WARPS_M * WARPS_N);
    m = warp / WARPS_N % WARPS_M * LANES_M + lane / (2 * LANES_N) * 2 + lane % 2;
    n = warp % WARPS_N * LANES_N + lane / 2 % LANES_N;
  }
};

template <class T>
using Ring = SlotRing<T::STAGES, T::STAGE_BYTES, 4 * T::STAGE_FLOATS>;

}  // namespace
