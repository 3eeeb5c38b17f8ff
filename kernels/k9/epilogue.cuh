// From a warp's sums to C, a part of the tile at a time. Warps do this independently of each other.
#pragma once

#include "dependent_launch.cuh"
#include "opaque.cuh"
#include "problem.cuh"
#include "ptx.cuh"
#include "store_output.cuh"

namespace k9 {

// A thread's outputs within C. They come in squares of 2×2, whose sums are adjacent and which lie 8 rows apart.
template <int SUMS>
struct Squares {
  float* corner;
  int rows, columns;  // that C has, from the corner on

  __device__ Squares(const Problem& p, int product, const Outputs& outputs)
      : corner(p.c.at(product, outputs.row(0), outputs.column)),
        rows(p.m - outputs.row(0)),
        columns(p.n - outputs.column) {}

  // Calls visit(address, index of the sum, whether C has that output) for the first DOWN × ACROSS of each square.
  template <int DOWN, int ACROSS, class Visit>
  __device__ void for_each(const Problem& p, Visit visit) const {
    const int present[2] = {columns > 0 ? rows : 0, columns > 1 ? rows : 0};
    const float* at = corner;
#pragma unroll
    for (int r = 0; r < SUMS / 2; r += 2, at = opaque(at + 8 * p.c.row_step)) {
#pragma unroll
      for (int i = 0; i < DOWN; ++i) {
#pragma unroll
        for (int c = 0; c < ACROSS; ++c) {
          visit(const_cast<float*>(at) + i * p.c.row_step + c * p.c.column_step, sum_index(r + i, c),
                4 * r + i < present[c]);
        }
      }
    }
  }
};

// The caller's bias runs along its N, which is M here if the problem is transposed.
template <int SUMS>
__device__ inline void scale_and_add_bias(const Problem& p, const Outputs& outputs, float (&sums)[SUMS]) {
  if (p.c.bias && p.c.transposed) {
    const float* const bias = p.c.bias + outputs.row(0);
    const int rows = p.m - outputs.row(0);
#pragma unroll
    for (int r = 0; r < SUMS / 2; ++r) {
      const int down = r / 2 * 8 + r % 2;
      const float added = down < rows ? __ldg(bias + down) : 0;
      for (int c = 0; c < 2; ++c) sums[sum_index(r, c)] = fmaf(sums[sum_index(r, c)], p.c.alpha, added);
    }
  } else {
    float added[2];
    for (int c = 0; c < 2; ++c)
      added[c] = p.c.bias && outputs.column + c < p.n ? __ldg(p.c.bias + outputs.column + c) : NO_BIAS;
#pragma unroll
    for (int i = 0; i < SUMS; ++i) sums[i] = fmaf(sums[i], p.c.alpha, added[i / 2 % 2]);
  }
}

// The usual case: C lies in aligned pairs along its rows, and is not read. The stores take longer than the guard's
// check, so each row is stored as it is checked, and stored again in the rare case that it changes.
struct EarlyStores {
  float* at;
  int rows;  // that are to be stored, from the thread's first on
  float bias[2];

  __device__ static bool serve(const Problem& p, const Job& job) { return p.c.plain && job.cut_tile < 0; }

  __device__ EarlyStores(const Problem& p, const Job& job) {
    const Outputs outputs = job.outputs();
    at = p.c.at(job.product, outputs.row(0), outputs.column);
    rows = serve(p, job) && outputs.column < p.n ? p.m - outputs.row(0) : 0;
    for (int c = 0; c < 2; ++c) bias[c] = ptx::load_if(p.c.bias && rows > 0, p.c.bias + outputs.column + c, NO_BIAS);
  }

  // To be called for each of the thread's rows, in order.
  __device__ void store_row(const Problem& p, int r, float left, float right) {
    ptx::store_if(r / 2 * 8 + r % 2 < rows, at, fmaf(left, p.c.alpha, bias[0]), fmaf(right, p.c.alpha, bias[1]));
    at += r % 2 ? p.c.seven_rows : p.c.row_step;
  }
};

template <int SUMS>
__device__ inline void store_anyhow(const Problem& p, int product, const Outputs& outputs, float (&sums)[SUMS]) {
  const Squares<SUMS> squares(p, product, outputs);
  scale_and_add_bias(p, outputs, sums);
  // All reads of C come before any write, so that they overlap.
  if (p.c.beta != 0) {
    squares.template for_each<2, 2>(
        p, [&](float* c, int i, bool inside) { sums[i] = fmaf(p.c.beta, ptx::load_if(inside, c), sums[i]); });
  }
  if (p.c.in_pairs && p.c.transposed) {
    squares.template for_each<1, 2>(
        p, [&](float* c, int i, bool inside) { ptx::store_if(inside, c, sums[i], sums[i + 1]); });
  } else if (p.c.in_pairs) {
    squares.template for_each<2, 1>(
        p, [&](float* c, int i, bool inside) { ptx::store_if(inside, c, sums[i], sums[i + 2]); });
  } else {
    squares.template for_each<2, 2>(p, [&](float* c, int i, bool inside) { ptx::store_if(inside, c, sums[i]); });
  }
}

// A thread's squares of one part of a tile that is cut along K, in the workspace.
template <class T>
struct SlicedSquares {
  static constexpr int SQUARES = T::PART / 8;
  int cut_part;
  float4* first;

  __device__ SlicedSquares(const Problem& p, const Job& job, int part, int slices)
      : cut_part(job.cut_tile * T::PARTS + part),
        first(p.slices.sums + cut_part * slices * SQUARES * T::MATH_THREADS + thread_index()) {}

  __device__ float4* at(int slice, int square) const { return first + (slice * SQUARES + square) * T::MATH_THREADS; }

  // Adds up all slices, always in the same order, with about LOADS loads in flight.
  template <int LOADS, int SUMS>
  __device__ void add_up(int slices, float (&sums)[SUMS]) const {
#pragma unroll
    for (float& sum : sums) sum = 0;
    constexpr int IN_FLIGHT = SUMS <= 32 ? LOADS / (SUMS / 4) : 1;
#pragma unroll IN_FLIGHT
    for (int slice = 0; slice < slices; ++slice) {
      const float4* const from = at(slice, 0);
#pragma unroll
      for (int i = 0; i < SUMS / 4; ++i) {
        const float4 x = __ldcg(from + i * T::MATH_THREADS);
        sums[4 * i] += x.x, sums[4 * i + 1] += x.y, sums[4 * i + 2] += x.z, sums[4 * i + 3] += x.w;
      }
    }
  }
};

// Leaves this slice's sums in the workspace. Unless join_slices follows, the warp that does so last adds up all slices
// and returns true. So nobody waits for a block that may not be running.
template <class T>
__device__ inline bool hand_in_slice(const Problem& p, const Job& job, int part, const Schedule& schedule,
                                     typename T::PartSums& sums) {
  const SlicedSquares<T> squares(p, job, part, schedule.slices);
  float4* const mine = squares.at(job.slice, 0);
#pragma unroll
  for (int i = 0; i < squares.SQUARES; ++i) {
    __stcg(mine + i * T::MATH_THREADS, {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]});
  }
  if (schedule.joined_apart) return false;
  __syncwarp();
  const int thread = thread_index();
  int earlier = 0;
  if (thread % 32 == 0) earlier = ptx::count_in(p.slices.done + squares.cut_part * T::MATH_WARPS + thread / 32);
  __syncwarp();
  if (__shfl_sync(ALL_LANES, earlier, 0) != schedule.slices - 1) return false;
  squares.template add_up<T::MATH_WARPS == 8 && T::PARTS == 1 ? 32 : 16>(schedule.slices, sums);
  return true;
}

constexpr int JOINED_AT_ONCE = 9;
template <class T>
constexpr int MOST_JOINERS = 1024 / T::MATH_THREADS;

// Many or large slices take one warp too long. This kernel gives blockDim.y threads to each square, and a row of blocks
// to each tile.
template <class T>
static __global__ void __launch_bounds__(T::MATH_THREADS* MOST_JOINERS<T>, 1)
    join_slices(const __grid_constant__ Problem p, const __grid_constant__ Schedule schedule) {
  constexpr int SQUARES = SlicedSquares<T>::SQUARES;
  __shared__ float4 shares[MOST_JOINERS<T>][T::MATH_THREADS];
  const Job job = schedule.job<T>(schedule.whole_tiles + blockIdx.y / schedule.cluster, blockIdx.y % schedule.cluster);
  const Outputs outputs = job.outputs(8 * blockIdx.x);
  const SlicedSquares<T> squares(p, job, blockIdx.x / SQUARES, schedule.slices);
  const bool inside = outputs.top < p.m && outputs.column < p.n;
  const int end = inside ? slice_start(schedule.slices, threadIdx.y + 1, blockDim.y) : 0;
  float sums[4] = {};
  const auto add = [&](float4 x) { sums[0] += x.x, sums[1] += x.y, sums[2] += x.z, sums[3] += x.w; };
  dependent::wait();
#pragma unroll 1
  for (int first = slice_start(schedule.slices, threadIdx.y, blockDim.y); first < end; first += JOINED_AT_ONCE) {
    const float4* const from = squares.at(first, blockIdx.x % SQUARES);
    float4 slices[JOINED_AT_ONCE];
#pragma unroll
    for (int i = 0; i < JOINED_AT_ONCE; ++i)
      slices[i] = first + i < end ? __ldcg(from + i * SQUARES * T::MATH_THREADS) : float4{};
#pragma unroll
    for (const float4 slice : slices) add(slice);
  }
  shares[threadIdx.y][threadIdx.x] = {sums[0], sums[1], sums[2], sums[3]};
  __syncthreads();
  if (threadIdx.y > 0 || !inside) return;
#pragma unroll 1
  for (int other = 1; other < blockDim.y; ++other) add(shares[other][threadIdx.x]);
  store_anyhow(p, job.product, outputs, sums);
}

template <class T>
__device__ inline void deliver_part(const Problem& p, const Job& job, int part, const Schedule& schedule,
                                    typename T::PartSums& sums) {
  if (job.cut_tile >= 0 && !hand_in_slice<T>(p, job, part, schedule, sums)) return;
  store_anyhow(p, job.product, job.outputs(part * T::PART), sums);
}

template <class T>
__device__ inline void deliver(const Problem& p, const Job& job, const Schedule& schedule, typename T::Sums& sums) {
  // One copy of the code serves all parts.
#pragma unroll 1
  for (int part = 0; part < T::PARTS; ++part) {
    deliver_part<T>(p, job, part, schedule, sums[0]);
#pragma unroll
    for (int i = 0; i < (T::PARTS - 1) * T::PART / 2; ++i) {
      sums[i / (T::PART / 2)][i % (T::PART / 2)] = sums[i / (T::PART / 2) + 1][i % (T::PART / 2)];
    }
  }
}

}  // namespace k9
