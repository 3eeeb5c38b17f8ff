// The product kernel. One warpgroup loads; the others split B, multiply, and keep the running sums in FP32.
#pragma once

#include "dependent_launch.cuh"
#include "epilogue.cuh"
#include "loads.cuh"
#include "slices.cuh"
#include "split_b.cuh"
#include "wgmma.cuh"

namespace k9 {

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

// A math warp's place in the two rings.
template <class T>
struct Consumer {
  Shared<T>& shared;
  Cursor<Shared<T>::A_SLOTS> a_at;
  Cursor<T::B_SLOTS> b_at;

  __device__ RawB read_b(const Problem& p) {
    shared.b_ring.full[b_at.slot].wait(b_at.lap);
    const float* chunk = shared.b[b_at.slot];
    return p.b_aligned ? ChunkOfB<T>::read_swizzled(chunk) : ChunkOfB<T>::read_shifted(chunk, p.b);
  }
  __device__ void release_b() {
    __syncwarp();
    if (threadIdx.x % 32 == 0) shared.b_ring.empty[b_at.slot].arrive();
    b_at.advance();
  }
  __device__ const typename Shared<T>::ASlot& await_a() {
    shared.a_ring.full[a_at.slot].wait(a_at.lap);
    return shared.a[a_at.slot];
  }
  // Every block of the cluster writes to the slot, so each is told.
  __device__ void release_a(int cluster) {
    if (threadIdx.x % 32 < cluster) ptx::arrive_at(shared.a_ring.empty[a_at.slot], threadIdx.x % 32);
    a_at.advance();
  }
};

// While one warpgroup splits or adds, another has the tensor cores.
template <class T>
__device__ inline void compute_tiles(Shared<T>& shared, const Problem& p, const Schedule& schedule) {
  Consumer<T> rings{shared};
  dependent::wait();
  for (int index = schedule.first_job(); index < schedule.jobs(); index += schedule.job_step()) {
    const Job job = schedule.job<T>(index);
    if (threadIdx.x < T::BM / 4) ptx::prefetch(p.row_ranges + job.row + 4 * threadIdx.x);
    float sums[T::SUMS] = {};
    ColumnRange range{};
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
      const SplitB b = split_b(rings.read_b(p), range);
      rings.release_b();
#pragma unroll
      for (int part = 0; part < T::PARTS; ++part) {
        float chunk_sums[T::PART / 2];
        multiply<T::PART>(chunk_sums, b, rings.await_a());
        ptx::wgmma_wait(chunk_sums);
        rings.release_a(schedule.cluster);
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
static __global__ void __launch_bounds__(T::THREADS, 1)
    split_product(const __grid_constant__ Maps maps, const __grid_constant__ Problem p,
                  const __grid_constant__ Schedule schedule) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<T>*>(memory);
  if (threadIdx.x == 0) {
    shared.a_ring.init(T::MATH_WARPS * schedule.cluster);
    shared.b_ring.init(T::MATH_WARPS);
    tma::publish_barriers();
  }
  __syncthreads();
  if (schedule.cluster > 1) ptx::sync_cluster();

  const int warp = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);  // the shuffle tells the compiler that it is uniform
  if (warp < T::MATH_WARPS) {
    ptx::grow_registers<T::MATH_REGISTERS>();
    compute_tiles(shared, p, schedule);
  } else {
    ptx::shrink_registers<T::LOAD_REGISTERS>();
    if (warp == T::MATH_WARPS) {
      if (ptx::elected()) load_a(shared, maps.a, schedule);
    } else if (warp == T::MATH_WARPS + 1) {
      if (ptx::elected()) load_b(shared, maps, p, schedule);
    }
  }
#endif
}

}  // namespace k9
