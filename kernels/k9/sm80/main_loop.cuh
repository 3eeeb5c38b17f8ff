// The portable main loop, for Ampere and later, in the 99 KB of shared memory that all of them allow a block. Every
// warp copies, splits its columns of B, and multiplies with mma.sync. Its sums are taken in the same order as Hopper's.
#pragma once

#include <climits>

#include "card.cuh"
#include "loads.cuh"
#include "ptx.cuh"

namespace k9::sm80 {

constexpr int UNIT = 32;  // rows that are multiplied together: each eight's instructions wait for each other

// A unit's high or low rows for two steps along K, as operands.
struct Fragments {
  uint32_t of_eight[UNIT / 8][4];

  Fragments() = default;
  // `rows` is where they begin in a slot.
  __device__ Fragments(uint32_t rows, int half) {
    const int lane = thread_index() % 32;
    const uint32_t own = rows + lane % 8 * ROW_BYTES + ((4 * half + lane / 8) ^ lane % 8) * 16;
#pragma unroll
    for (int i = 0; i < UNIT / 8; ++i) ptx::load_matrices(of_eight[i], own + 8 * i * ROW_BYTES);
  }

  template <class Type>
  __device__ void multiply(float (&sums)[UNIT / 8][4], const uint32_t (*b)[4]) const {
#pragma unroll
    for (int step = 0; step < 2; ++step) {
#pragma unroll
      for (int i = 0; i < UNIT / 8; ++i) ptx::mma(Type{}, sums[i], b[step], of_eight[i] + 2 * step);
    }
  }
};

// high·low + low·high + high·high over 128 bytes of K, for the first `rows` of a slot's ROWS. The small products go
// first, as on Hopper. Calls add(index, sum) for each of the thread's sums.
//
// Every load is started before the products ahead of its own, or all warps would wait for shared memory at once. So
// `low` comes with the first unit's, and goes with the next slot's if `prefetch`. Once this slot is read, next() gives
// that. With both halves of `low`, three fragments are alive at a time, and with only the front one, two.
template <class Type, int ROWS, int HALVES, class Next, class Add>
__device__ inline void products_by_units(const SplitB& b, uint32_t slot, int rows, Fragments (&low)[HALVES],
                                         bool prefetch, Next next, Add add) {
#pragma unroll
  for (int top = 0; top < ROWS; top += UNIT) {
    const bool last = top + UNIT == ROWS, more = prefetch || !last;
    const uint32_t high = slot + top * ROW_BYTES;
    const auto next_low = [&] { return (last ? next() : high + UNIT * ROW_BYTES) + ROWS * ROW_BYTES; };
    // Never taken, but ptxas moves no load past an exit. It would put them off to the unit's end.
    const auto pin_loads = [&] { ptx::exit_unless(rows != INT_MAX - top); };
    float sums[UNIT / 8][4] = {};
    const auto by = [&](const Fragments& a, const uint32_t (*part)[4]) { a.multiply<Type>(sums, part); };
    if constexpr (HALVES == 2) {
      const Fragments front(high, 0);
      by(low[0], b.high);
      const Fragments back(high, 1);
      by(low[1], b.high + 2), by(front, b.low);
      const uint32_t following = next_low();
      if (more) low[0] = {following, 0};
      pin_loads();
      by(back, b.low + 2), by(front, b.high);
      if (more) low[1] = {following, 1};
      by(back, b.high + 2);
    } else {
      const Fragments low_back(high + ROWS * ROW_BYTES, 1);
      by(low[0], b.high);
      const Fragments front(high, 0);
      by(low_back, b.high + 2);
      const Fragments back(high, 1);
      by(front, b.low), by(back, b.low + 2);
      const uint32_t following = next_low();
      by(front, b.high);
      if (more) low[0] = {following, 0};
      pin_loads();
      by(back, b.high + 2);
    }
#pragma unroll
    for (int i = 0; i < UNIT / 2; ++i) add(top / 2 + i, sums[i / 4][i % 4]);
    // The branch also keeps ptxas from mixing units, which spills.
    if (!last && top + UNIT >= rows) return void(next());
  }
}

// What the fallback and the forecast need of an architecture. A block is its own cluster.
struct Instructions {
  template <class Type, int ROWS, class Add>
  __device__ static void three_products(const SplitB& b, uint32_t slot, Add add) {
    Fragments low[] = {{slot + ROWS * ROW_BYTES, 0}};
    products_by_units<Type, ROWS>(b, slot, ROWS, low, false, [] { return 0u; }, add);
  }
  __device__ static void publish_operand() {}
  __device__ static void dmma(double* d, const double (&a)[4], double2 b) {
    for (int i = 0; i < 4; ++i) ptx::dmma_8x8x4(d + i % 2 * 2, a[i], i < 2 ? b.x : b.y);
  }
  __device__ static void add_at(unsigned& variable, unsigned value, int) { atomicAdd(&variable, value); }
  __device__ static void arrive_at(async_copy::Barrier barrier, int) { barrier.arrive(); }
};

template <class T>
struct MainLoop {
  using Isa = Instructions;
  static constexpr int A_SLOTS = Shared<T>::A_SLOTS;
  // A chunk of B is awaited at the second barrier after it was fetched.
  static constexpr int FEWEST_PARTS = ceil_div(2, T::B_SLOTS);
  static_assert(FEWEST_PARTS <= T::PARTS && A_SLOTS == 3);

  Shared<T>& shared;

  __device__ GuardState<T>& guard() const { return shared.guard; }
  __device__ uint32_t a_slot(int slot) const { return shared.a_slot(slot); }

  __device__ void start_b(const Problem& p, const Job& job) const {
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.first_chunk + T::B_SLOTS; ++chunk) {
      WarpChunk::fetch(p, job, chunk, shared.b_slot(chunk));
    }
  }
  __device__ RawB read_b(const Problem& p, int chunk) const {
    async_copy::wait_all();
    __syncwarp();
    return WarpChunk::read(p, shared.b_slot(chunk));
  }
  __device__ void release_b(const Problem& p, const Job& job, int chunk) const {
    __syncwarp();
    WarpChunk::fetch(p, job, chunk + T::B_SLOTS, shared.b_slot(chunk));
  }

  __device__ void multiply(const Problem& p, const Schedule&, const Job& job, Columns& columns,
                           typename T::Sums& sums) const {
    // Parts below C's last row are left out, as far as the waits for B allow.
    const int rows = opaque(min(max(p.m - job.row, (FEWEST_PARTS - 1) * T::PART + 1), T::BM));
    CopierOfA<T> copier(p, job);
    start_b(p, job);
#pragma unroll 1
    for (int i = 0; i < A_SLOTS - 1; ++i) copier.fetch_next(p, job, rows, a_slot(i));
    prefetch_records<T>(p, job, thread_index(), T::MATH_THREADS);
    async_copy::wait_but<A_SLOTS - 2>();
    __syncthreads();

    // Half of the warps run one part behind, so that they multiply while the others split B, and the other way round.
    // At a barrier, then, the part ahead of the leaders has landed, and the one behind them is spent.
    const bool behind = __any_sync(ALL_LANES, thread_index() >= T::MATH_THREADS / 2);
    const auto after = [](int slot) { return slot == A_SLOTS - 1 ? 0 : slot + 1; };
    const auto meet = [&](bool b_in_flight, int spent) {
      b_in_flight ? async_copy::wait_but<1>() : async_copy::wait_but<0>();
      ptx::sync_warps<T::MATH_THREADS>();
      copier.fetch_next(p, job, rows, a_slot(spent));
    };
    if (behind) meet(false, A_SLOTS - 1);
    int slot = 0;
#pragma unroll 1
    for (int chunk = job.first_chunk; chunk < job.end_chunk; ++chunk) {
      __syncwarp();
      ColumnScales scales;
      const SplitB split = columns.split(WarpChunk::read(p, shared.b_slot(chunk)), chunk, shared.guard.notes, scales);
      release_b(p, job, chunk);
      async_copy::commit();
      Fragments low[T::CRAMPED ? 1 : 2];
#pragma unroll
      for (int half = 0; half < (T::CRAMPED ? 1 : 2); ++half) low[half] = {a_slot(slot) + T::PART * ROW_BYTES, half};
#pragma unroll
      for (int part = 0; part < T::PARTS; ++part) {
        if (part > 0 && part * T::PART >= rows) break;
        const auto next = [&] {
          meet(part == 0, behind ? slot : after(after(slot)));
          return a_slot(slot = after(slot));
        };
        const auto add = [&](int i, float sum) { sums[part][i] = fmaf(sum, scales.unscale(i / 2 % 2), sums[part][i]); };
        products_by_units<ptx::Fp16, T::PART>(split, a_slot(slot), rows - part * T::PART, low, part + 1 < T::PARTS,
                                              next, add);
      }
    }
    // The last copies wrote zeros, and some warps may have read ahead.
    async_copy::wait_all();
    if (!behind) ptx::sync_warps<T::MATH_THREADS>();
    __syncthreads();
  }
};

template <class T>
static __global__ void __launch_bounds__(T::MATH_THREADS, 1)
    split_product(const __grid_constant__ Problem p, const __grid_constant__ Schedule schedule) {
  static_assert(sizeof(Shared<T>) <= 99 * 1024);
  extern __shared__ __align__(1024) unsigned char memory[];
  MainLoop<T> main{*reinterpret_cast<Shared<T>*>(memory)};
  if (threadIdx.x == 0) main.guard().init(1);
  __syncthreads();
  compute_tiles<T>(main, p, schedule);
}

// Calls split_a() just before it starts the product.
template <class T, class Split>
static cudaError_t launch(const Problem& p, const Schedule& schedule, int blocks, cudaStream_t stream, Split split_a) {
  if (const cudaError_t error = allow_shared<split_product<T>>(sizeof(Shared<T>))) return error;
  if (const cudaError_t error = split_a()) return error;
  return dependent::launch(split_product<T>, {blocks, T::MATH_THREADS, sizeof(Shared<T>)}, stream, false, p, schedule);
}

}  // namespace k9::sm80
