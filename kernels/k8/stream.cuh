// For a handful of rows of A: B goes from memory straight into registers, once. A block owns a strip of columns, as
// wide as gives every SM the same work. Its threads form groups that each span the strip and take turns at B's rows.
#pragma once

#include "async_copy.cuh"
#include "opaque.cuh"
#include "split_k.cuh"

namespace {

// TM is at least M.
template <int TM_, int THREADS_, int TK_>
struct Stream {
  static constexpr int TM = TM_, TN = 4, THREADS = THREADS_;
  static constexpr int TK = TK_;        // rows of B that a thread has in flight
  static constexpr int BK = 4096 / TM;  // at most so much of A's rows is in shared memory at a time
  static constexpr int ROWS_AT_ONCE = std::min(TM, 2048 / THREADS);  // when the groups' sums are added
  static constexpr float LOADS_PER_FMA = float(TM + TN) / (TM * TN);
  static_assert(TM % ROWS_AT_ONCE == 0 && TK % 4 == 0);

  union alignas(16) Shared {
    float a[2][TM][BK];
    float sums[ROWS_AT_ONCE][THREADS * TN];
  };
};

struct Strips {
  int lanes;   // threads across a strip, with TN columns each
  int groups;  // of so many lanes; a block's other threads only help with A and the sums
  int chunk;   // of K between two barriers: a whole number of turns for every group
};

// Zero-filled past the slice's end. Rows past M are left as they are: they reach only outputs that are never stored.
template <class S>
__device__ inline void copy_a_chunk(float (&to)[S::TM][S::BK], const SgemmArgs& args, int64_t first_k, int chunk,
                                    int depth) {
#pragma unroll 1
  for (int k = threadIdx.x; k < chunk; k += S::THREADS) {
    const float* from = args.a + first_k + k;
#pragma unroll 1
    for (int i = 0; i < int(args.m); ++i, from += args.lda) {
      async_copy::copy<1>(async_copy::shared_address(&to[i][k]), from, k < depth);
    }
  }
}

// Aligned rows are read 16 bytes a thread. Others are read a float at a time, which coalesces if lanes are adjacent.
template <class S, bool ALIGNED>
__device__ inline int strip_column(int lane, int lanes, int j) {
  return ALIGNED ? S::TN * lane + j : lane + lanes * j;
}

// Of the rows `depth` exist, and of the columns from the thread's first on, `columns`. The others read as zero.
template <class S, bool ALIGNED>
__device__ inline void load_b(float (&b)[S::TK][S::TN], const float* from, int64_t ldb, int lanes, int depth,
                              int columns) {
#pragma unroll
  for (int j = 0; j < S::TN; j += ALIGNED ? S::TN : 1) {
    const int offset = strip_column<S, ALIGNED>(0, lanes, j), rows = offset < columns ? depth : 0;
    const float* next = from + offset;
#pragma unroll
    for (int k = 0; k < S::TK; ++k, next = opaque(next + ldb)) {
      if constexpr (ALIGNED) {
        const float4 run = k < rows ? __ldg(reinterpret_cast<const float4*>(next)) : float4{};
        b[k][0] = run.x, b[k][1] = run.y, b[k][2] = run.z, b[k][3] = run.w;
      } else {
        b[k][j] = k < rows ? __ldg(next) : 0.0f;
      }
    }
  }
}

template <class S>
__device__ inline void multiply(float (&sums)[S::TM][S::TN], const float* a_chunk, const float (&b)[S::TK][S::TN]) {
#pragma unroll
  for (int first = 0; first < S::TK; first += 4) {
#pragma unroll
    for (int i = 0; i < S::TM; ++i) {
      const float4 run = *reinterpret_cast<const float4*>(a_chunk + i * S::BK + first);
      const float a[] = {run.x, run.y, run.z, run.w};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
#pragma unroll
        for (int j = 0; j < S::TN; ++j) sums[i][j] = fmaf(a[k], b[first + k][j], sums[i][j]);
      }
    }
  }
}

template <class S, bool ALIGNED>
__global__ void __launch_bounds__(S::THREADS, 1)
    stream(const SgemmArgs args, const Strips strips, const Slices slices) {
  __shared__ typename S::Shared shared;
  dependent::allow();

  const int group = threadIdx.x / strips.lanes, lane = threadIdx.x % strips.lanes;
  const int width = S::TN * strips.lanes, turn = S::TK * strips.groups;
  const int64_t strip = int64_t(blockIdx.x) * width, column = strip + strip_column<S, ALIGNED>(lane, strips.lanes, 0);
  const bool works = group < strips.groups;
  const int columns = works ? min(args.n - column, int64_t(width)) : 0, own_k = works ? S::TK * group : 0;
  const int64_t end = slices.end(args);
  const auto depth_from = [&](int64_t k) { return int(min(end - k, int64_t(strips.chunk))); };

  float sums[S::TM][S::TN] = {};
  copy_a_chunk<S>(shared.a[0], args, slices.begin(), strips.chunk, depth_from(slices.begin()));
  int side = 0;
  for (int64_t first_k = slices.begin(); first_k < end; first_k += strips.chunk, side ^= 1) {
    const int depth = depth_from(first_k);
    const float* from = args.b + (first_k + own_k) * args.ldb + column;
#pragma unroll 1
    for (int k = 0; k < depth; k += turn, from += turn * args.ldb) {
      float b[S::TK][S::TN];
      load_b<S, ALIGNED>(b, from, args.ldb, strips.lanes, depth - k - own_k, columns);
      // The barrier comes after the loads, so that memory stays busy while the block gathers.
      if (k == 0) {
        async_copy::wait_all();
        __syncthreads();
        const int64_t next_k = first_k + strips.chunk;
        if (next_k < end) copy_a_chunk<S>(shared.a[side ^ 1], args, next_k, strips.chunk, depth_from(next_k));
      }
      multiply<S>(sums, &shared.a[side][0][k + own_k], b);
    }
  }

#pragma unroll
  for (int first = 0; first < S::TM; first += S::ROWS_AT_ONCE) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < S::ROWS_AT_ONCE && works; ++i) {
#pragma unroll
      for (int j = 0; j < S::TN; ++j) {
        shared.sums[i][group * width + strip_column<S, ALIGNED>(lane, strips.lanes, j)] = sums[first + i][j];
      }
    }
    __syncthreads();
#pragma unroll 1
    for (int output = threadIdx.x; output < S::ROWS_AT_ONCE * width; output += S::THREADS) {
      const int i = output / width, j = output % width;
      float sum = 0.0f;
#pragma unroll 4
      for (int from = 0; from < strips.groups; ++from) sum += shared.sums[i][from * width + j];
      slices.store(args, first + i, strip + j, sum);
    }
  }
}

template <class S>
SgemmStatus run_stream(const SgemmArgs& args, SgemmPlan& plan, const Card& card) {
  // Narrower strips would waste DRAM pages, so K is split instead. Wider ones would leave few groups.
  constexpr int MIN_LANES = 16, MAX_LANES = 64, SECTOR_LANES = 2, MIN_SLICE = 256;
  const int64_t all_lanes = ceil_div(args.n, S::TN);
  const int64_t wanted_slices = std::min(
      ceil_div(int64_t(card.sms) * MIN_LANES, std::max<int64_t>(all_lanes, MIN_LANES)), ceil_div(args.k, MIN_SLICE));
  const Slices slices(args.k, wanted_slices, S::TK);
  const int64_t wave = card.sms / slices.count, waves = ceil_div(all_lanes, wave * MAX_LANES);

  Strips strips;
  strips.lanes = ceil_div(all_lanes, wave * waves * SECTOR_LANES) * SECTOR_LANES;
  strips.groups = std::min({S::THREADS / strips.lanes, S::BK / S::TK, 128});
  strips.chunk = S::BK / (S::TK * strips.groups) * (S::TK * strips.groups);

  plan.loads_per_fma = S::LOADS_PER_FMA;
  plan.name_path("%dx%d strips, K in %d", S::TM, S::TN * strips.lanes, slices.count);
  plan.workspace_bytes = slices.workspace_bytes(args);
  if (args.plan_only) return SgemmStatus::ok;

  const auto kernel = rows_are_aligned(args.b, args.n, args.ldb) ? stream<S, true> : stream<S, false>;
  kernel<<<dim3(ceil_div(all_lanes, strips.lanes), slices.count), S::THREADS, 0, args.stream>>>(args, strips, slices);
  join_slices(args, card, slices);
  return plan.launched();
}

}  // namespace
