// How a chunk of B lies in shared memory, and how a math thread reads its share.
#pragma once

#include "problem.cuh"

namespace k9 {

// A thread's share of a chunk: in each of its two columns, k = 8·i + 2·(lane % 4) and the next.
struct RawB {
  float2 pairs[2][BK / 8];
};

// A chunk is made of lines that are contiguous in global memory: B's rows or, when TRANSPOSED, its columns.
template <class T>
struct ChunkOfB {
  static constexpr bool TRANSPOSED = T::TRANSPOSED;
  static constexpr int LINES = TRANSPOSED ? T::BN : BK, LENGTH = TRANSPOSED ? BK : T::BN;

  // Aligned lines come cut into boxes, whose 16-byte pieces are swizzled against bank conflicts.
  static constexpr int BOX = 32;
  __device__ static RawB read_swizzled(const float* chunk) {
    const auto pair_at = [&](int line, int position, int further) {
      const int offset = (position / BOX * LINES + line) * BOX + (position % BOX ^ line % 8 * 4);
      return *reinterpret_cast<const float2*>(chunk + offset + further);
    };
    const int column = Outputs::column_in_tile(), k = threadIdx.x % 4 * 2;
    RawB raw;
#pragma unroll
    for (int i = 0; i < BK / 8; ++i) {
      if constexpr (TRANSPOSED) {
        for (int c = 0; c < 2; ++c) raw.pairs[c][i] = pair_at(column + c, 8 * (i % 4) + k, i / 4 * LINES * BOX);
      } else {
        const float2 upper = pair_at(k, column, 8 * i * BOX), lower = pair_at(k + 1, column, 8 * i * BOX);
        raw.pairs[0][i] = {upper.x, lower.x};
        raw.pairs[1][i] = {upper.y, lower.y};
      }
    }
    return raw;
  }

  // TMA cannot address unaligned lines as one matrix, but it can as four, each of every fourth line and each starting
  // at the 16-byte boundary before its first. So a line arrives shifted by up to three floats. The rest of the pitch
  // is against bank conflicts.
  static constexpr int PITCH = LENGTH + (TRANSPOSED ? 8 : 16), QUARTER = LINES / 4 * PITCH;
  __host__ __device__ static int shift_of(const Matrix<const float>& b, int line) {
    return (unsigned(reinterpret_cast<uintptr_t>(b.data)) / 4 + line * unsigned(b.ld)) % 4;
  }
  __device__ static RawB read_shifted(const float* chunk, const Matrix<const float>& b) {
    const int column = Outputs::column_in_tile(), k = threadIdx.x % 4 * 2;
    RawB raw;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const int line = (TRANSPOSED ? column : k) + j;
      const float* from = chunk + line % 4 * QUARTER + line / 4 * PITCH + shift_of(b, line) + (TRANSPOSED ? k : column);
#pragma unroll
      for (int i = 0; i < BK / 8; ++i) {
        if constexpr (TRANSPOSED) {
          raw.pairs[j][i] = {from[8 * i], from[8 * i + 1]};
        } else {
          for (int c = 0; c < 2; ++c) (j == 0 ? raw.pairs[c][i].x : raw.pairs[c][i].y) = from[2 * i * PITCH + c];
        }
      }
    }
    return raw;
  }
};

}  // namespace k9
