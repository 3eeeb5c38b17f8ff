// The product kernel. One warpgroup loads; two split B, multiply, and keep the running sums in FP32.
#pragma once

#include "epilogue.cuh"
#include "loads.cuh"
#include "split_b.cuh"

namespace k9 {

// The two math warpgroups take turns on the tensor cores, so that each splits and adds while the other multiplies.
struct Turns {
  int group;

  __device__ explicit Turns(int group) : group(group) {
    if (group == 1) pass();
  }
  __device__ ~Turns() {
    if (group == 0) take();
  }
#ifdef NO_TURNS
  __device__ void take() const {}
  __device__ void pass() const {}
#else
  __device__ void take() const { ptx::await_signal(1 + group); }
  __device__ void pass() const { ptx::signal(2 - group); }
#endif
};

// Starts high·low + low·high + high·high over one chunk. Tensor cores round their running sum toward zero, so the
// small products go first: only the last four steps round at the sum's full size.
template <int PART>
__device__ inline void multiply(float (&sums)[PART / 2], const SplitB& b, const __half (&a)[2][PART * BK]) {
  constexpr int STEPS = BK / 16, STEP = 16 * sizeof(__half) / 16;
  const uint64_t a_high = ptx::describe_operand(a[0]), a_low = a_high + sizeof a[0] / 16;
  ptx::wgmma_begin();
  ptx::wgmma<false>(sums, b.high[0], a_low);
#pragma unroll
  for (int i = 1; i < STEPS; ++i) ptx::wgmma<true>(sums, b.high[i], a_low + i * STEP);
#pragma unroll
  for (int i = 0; i < STEPS; ++i) ptx::wgmma<true>(sums, b.low[i], a_high + i * STEP);
#pragma unroll
  for (int i = 0; i < STEPS; ++i) ptx::wgmma<true>(sums, b.high[i], a_high + i * STEP);
  ptx::wgmma_commit();
}

template <class T>
__device__ inline void compute_tiles(Shared<T>& shared, const Problem& p, const Schedule& schedule, int group) {
  using Chunk = ChunkOfB<T::TRANSPOSED>;
  const int lane = threadIdx.x % 32;
  const Turns turns(group);
  Cursor<T::A_SLOTS> a_at;
  Cursor<T::B_SLOTS> b_at;
  ptx::await_previous_kernel();
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T::BM>(index);
    if (threadIdx.x < T::BM / 4) ptx::prefetch(p.row_scales + job.row + 4 * threadIdx.x);
    float sums[T::SUMS] = {};
    ColumnRange range{};
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk, b_at.advance()) {
      shared.b_ring.full[b_at.slot].wait(b_at.lap);
      const float* slot = shared.b[b_at.slot];
      const SplitB b = split_b(p.b_by_tma ? Chunk::read_swizzled(slot) : Chunk::read_shifted(slot, p.b), range);
      __syncwarp();
      if (lane == 0) shared.b_ring.empty[b_at.slot].arrive();
#pragma unroll
      for (int part = 0; part < T::PARTS; ++part, a_at.advance()) {
        float chunk_sums[T::PART / 2];
        shared.a_ring.full[a_at.slot].wait(a_at.lap);
        turns.take();
        multiply<T::PART>(chunk_sums, b, shared.a[a_at.slot]);
        turns.pass();
        ptx::wgmma_wait(chunk_sums);
        if (lane < schedule.cluster) ptx::arrive_at(shared.a_ring.empty[a_at.slot], lane);
#pragma unroll
        for (int i = 0; i < T::PART / 2; ++i) {
          float& sum = sums[part * T::PART / 2 + i];
          sum = fmaf(chunk_sums[i], b.unscale[i / 2 % 2], sum);
        }
      }
    }
    if (job.cut_tile >= 0 && !join_slices<T>(p, job, schedule.slices, sums, range)) continue;
    finish_tile<T>(p, {job.row, job.column + Outputs::column_in_tile()}, sums, range);
  }
}

template <class T>
static __global__ void __launch_bounds__(THREADS, 1)
    split_product(const __grid_constant__ CUtensorMap a_map, const __grid_constant__ CUtensorMap b_map,
                  const __grid_constant__ Problem p, const __grid_constant__ Schedule schedule) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<T>*>(memory);
  if (threadIdx.x == 0) {
    shared.a_ring.init(1, MATH_WARPS * schedule.cluster);
    shared.b_ring.init(p.b_by_tma ? 1 : 32 * B_WARPS, MATH_WARPS);
    tma::publish_barriers();
  }
  __syncthreads();
  if (schedule.cluster > 1) ptx::sync_cluster();

  const int warp = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);  // the shuffle tells the compiler that it is uniform
  if (warp < MATH_WARPS) {
    ptx::grow_registers<240>();
    compute_tiles(shared, p, schedule, warp / 4);
  } else {
    ptx::shrink_registers<24>();
    if (warp == MATH_WARPS + B_WARPS) {
      if (threadIdx.x % 32 == 0) load_a(shared, a_map, schedule);
    } else if (!p.b_by_tma) {
      if (warp < MATH_WARPS + B_WARPS) load_b_shifted(shared, p, schedule, warp - MATH_WARPS);
    } else if (threadIdx.x == MATH_THREADS) {
      load_b_by_tma(shared, b_map, schedule);
    }
  }
#endif
}

}  // namespace k9
