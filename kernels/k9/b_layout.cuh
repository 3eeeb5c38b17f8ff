// How a chunk of B lies in shared memory, and how a math thread reads its share.
#pragma once

#include "opaque.cuh"
#include "problem.cuh"
#include "ptx.cuh"

namespace k9 {

// A thread's share of a chunk: in each of its two columns, k = 8·i + 2·(lane % 4) and the next.
struct RawB {
  float2 pairs[2][BK / 8];
};

// A chunk is made of lines that are contiguous in global memory: B's columns if it lies along K, and else its rows.
// Aligned lines come cut into boxes, whose 16-byte pieces are swizzled against bank conflicts.
//
// TMA cannot address unaligned lines as one matrix, but it can as four, each of every fourth line and each starting at
// the 16-byte boundary before its first. So a line arrives shifted by up to three floats. The rest of the pitch is
// against bank conflicts.
template <int BN>
struct ChunkOfB {
  static constexpr int BOX = 32;
  bool along_k;

  __host__ __device__ constexpr int lines() const { return along_k ? BN : BK; }
  __host__ __device__ constexpr int length() const { return along_k ? BK : BN; }
  __host__ __device__ constexpr int pitch() const { return along_k ? BK + 8 : BN + 16; }
  __host__ __device__ constexpr int quarter() const { return lines() / 4 * pitch(); }
};

__host__ __device__ inline int64_t line_step(const Problem& p) { return p.b_along_k ? p.b.column_step : p.b.row_step; }

__host__ __device__ inline int shift_of(const Problem& p, int line) {
  return (unsigned(reinterpret_cast<uintptr_t>(p.b.data)) / 4 + line * unsigned(line_step(p))) % 4;
}

// Every layout has a thread read two lines, so two offsets are all that it keeps between chunks.
template <int BN>
struct ShareOfB {
  using Chunk = ChunkOfB<BN>;
  uint32_t offsets;  // in bytes, 16 bits each

  __device__ explicit ShareOfB(const Problem& p) : offsets(0) {
    const Chunk chunk{p.b_along_k};
    const int column = Outputs::column_in_tile(), k = threadIdx.x % 4 * 2, position = chunk.along_k ? k : column;
    for (int j = 0; j < 2; ++j) {
      const int line = (chunk.along_k ? column : k) + j;
      const int offset =
          p.b_aligned
              ? (position / Chunk::BOX * chunk.lines() + line) * Chunk::BOX + (position % Chunk::BOX ^ line % 8 * 4)
              : line % 4 * chunk.quarter() + line / 4 * chunk.pitch() + shift_of(p, line) + position;
      offsets |= 4 * offset << 16 * j;
    }
    offsets = pinned(offsets);
  }

  __device__ RawB read(const Problem& p, uint32_t slot) const {
    const uint32_t both = opaque(offsets), lines[2] = {slot + (both & 0xffff), slot + (both >> 16)};
    const auto single = [&](int j, int floats) { return ptx::shared_float(lines[j] + 4 * floats); };
    const auto pair = [](uint32_t address, int floats) { return ptx::shared_float2(address + 4 * floats); };
    if (p.b_aligned) {
      if (!p.b_along_k) return from_rows([&](int j, int i) { return pair(lines[j], 8 * i * Chunk::BOX); });
      return from_columns([&](int j, int i) { return pair(lines[j] ^ i % 4 * 32, i / 4 * BN * Chunk::BOX); });
    }
    constexpr int PITCH = Chunk{false}.pitch();
    if (p.b_along_k) return from_columns([&](int j, int i) { return float2{single(j, 8 * i), single(j, 8 * i + 1)}; });
    return from_rows([&](int j, int i) { return float2{single(j, 2 * i * PITCH), single(j, 2 * i * PITCH + 1)}; });
  }

  // pair_at(j, i) gives two neighbours in line j, 8·i further along K.
  template <class PairAt>
  __device__ static RawB from_columns(PairAt pair_at) {
    RawB raw;
#pragma unroll
    for (int i = 0; i < BK / 8; ++i) raw.pairs[0][i] = pair_at(0, i), raw.pairs[1][i] = pair_at(1, i);
    return raw;
  }

  template <class PairAt>
  __device__ static RawB from_rows(PairAt pair_at) {
    RawB raw;
#pragma unroll
    for (int i = 0; i < BK / 8; ++i) {
      const float2 upper = pair_at(0, i), lower = pair_at(1, i);
      raw.pairs[0][i] = {upper.x, lower.x}, raw.pairs[1][i] = {upper.y, lower.y};
    }
    return raw;
  }
};

}  // namespace k9
