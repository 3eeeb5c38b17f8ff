// The pass before the product: scales each row of A and splits it into halves, reading it from memory once.
#pragma once

#include <cooperative_groups.h>

#include <algorithm>

#include "dependent_launch.cuh"
#include "opaque.cuh"
#include "shortfall.cuh"

namespace k9 {

// The stretch of K that this block splits, in whole chunks.
struct Segment {
  int index, begin, end;

  __device__ explicit Segment(const Problem& p) : index(blockIdx.y), begin(0), end(ceil_div(p.k, BK) * BK) {
    if (p.split.segments == 1) return;
    begin = BK * slice_start(end / BK, index, p.split.segments);
    end = BK * slice_start(end / BK, index + 1, p.split.segments);
  }
  static int most_chunks(const Problem& p) { return ceil_div(ceil_div(p.k, BK), p.split.segments); }
};

// What the threads that split one row learn about it, in shared memory and starting as zeros. Every field is an integer
// sum or a maximum, so the order of threads is nothing to the result. Threads fall into WITNESSES classes, which share
// no aligned four of K, and each class names its largest value.
struct alignas(16) RowTally {
  unsigned peaks[WITNESSES];      // the bits of magnitudes
  unsigned starts[WITNESSES];     // ~k of the first value that is not zero, to within its chunk
  unsigned witnesses[WITNESSES];  // k + 1
  Tinies tinies;
  unsigned loss;  // times SplitA::loss_units
  Sample sample;

  __device__ float peak() const { return __uint_as_float(max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]))); }
  // Of the first value that is not zero, to within its chunk; or past any K.
  __device__ unsigned start() const { return ~max(max(starts[0], starts[1]), max(starts[2], starts[3])); }

  __device__ void note_peak(int of_class, unsigned peak, unsigned start) {
    if (peak == 0) return;
    atomicMax(&peaks[of_class], peak);
    atomicMax(&starts[of_class], start);
  }

  // What the second pass has added, but for the sample.
  __device__ void absorb_atomically(const RowTally& other) {
#pragma unroll
    for (int i = 0; i < WITNESSES; ++i) atomicMax(&witnesses[i], other.witnesses[i]);
    if (other.loss == 0) return;
    atomicAdd(&loss, other.loss);
    tinies.absorb_atomically(other.tinies);
  }

  __device__ void publish(const Problem& p, const Segment& segment, int product, int row) const {
    constexpr float RISK_PER_LOSS = 1 / (UNDERFLOW_BUDGET * (1 << SCALED_EXPONENT));
    const int64_t record = p.split.first_record(product, segment.index) + row;
    const float unit = peak() == 0 ? 0 : RowBinade(peak()).value();
    p.split.traits[record] = Traits(sample).of_row(sample.signature());
    p.split.ranges[record] = {unit, isinf(peak()) ? NAN : __fdividef(loss * RISK_PER_LOSS, p.split.loss_units)};
    int best = 0;
#pragma unroll
    for (int i = 1; i < WITNESSES; ++i) best = __uint_as_float(peaks[i]) == peak() ? i : best;
    RowClues clues{{}, tinies};
#pragma unroll
    for (int i = 0; i < WITNESSES; ++i) clues.witnesses[i] = int(witnesses[(best + i) % WITNESSES]) - 1;
    p.split.clues[record] = clues;
  }
};

// Splits one thread's part of a row, once the row's peaks are known.
struct RowShare {
  float scale, class_peak;
  unsigned least = ~0u, witness = 0;

  __device__ RowShare(const RowTally& row, int own_class) {
    scale = RowBinade(row.peak()).scale();
    class_peak = __uint_as_float(row.peaks[own_class]);
  }

  // Splits neighbours that start at `k`.
  template <int COUNT>
  __device__ void split(const float (&x)[COUNT], int k, uint32_t (&high)[COUNT / 2], uint32_t (&low)[COUNT / 2]) {
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
      const Halves halves({x[i], x[i + 1]}, scale);
      high[i / 2] = bits_of(halves.high), low[i / 2] = bits_of(halves.low);
      least = __vimin3_u32(least, nonzero_order(x[i]), nonzero_order(x[i + 1]));
      if (fabsf(x[i]) == class_peak) witness = k + i + 1;
      if (fabsf(x[i + 1]) == class_peak) witness = k + i + 2;
    }
  }

  __device__ bool met_tinies() const { return __uint_as_float((least + 1) / 2) * scale < TINY && least != ~0u; }

  __device__ void report(RowTally& tally, int own_class) const {
    if (class_peak != 0 && witness != 0) atomicMax(&tally.witnesses[own_class], witness);
  }
};

// One thread's tiny values of a row. They are rare, and a jump over code can cost a short call a trip to memory. So
// they are read again, by a loop that is not unrolled.
struct TinyValues {
  float scale;
  unsigned loss = 0;
  Tinies tinies{};

  // The loss is what exceeds any value's own error. It is never zero: scaling may have flushed the value altogether,
  // and even an exact subnormal half can cost the products beside it some low bits.
  __device__ void note_four(const Problem& p, const float* row, int k) {
    float x[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = k + i < p.k ? __ldg(row + (k + i) * p.a.column_step) : 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (x[i] == 0 || !(fabsf(x[i]) * scale < TINY)) continue;
      const Halves halves({x[i], 0}, scale);
      const float excess = fabsf(halves.rest.x - __low2float(halves.low)) - SPLIT_ERROR * (fabsf(x[i]) * scale);
      loss += max(__float2uint_ru(excess * p.split.loss_units), 1u);
      tinies.add(k + i);
    }
  }

  __device__ void report(RowTally& tally) const {
    atomicAdd(&tally.loss, loss);
    tally.tinies.absorb_atomically(tinies);
  }
};

// The threads that split a product's first row also clear what the product kernel expects to find zero.
__device__ inline void clear_padding(const Problem& p, const Segment& segment, int product, int thread, int threads) {
  const int64_t records = p.split.first_record(product, segment.index);
  for (int i = p.m + thread; i < p.split.padded_m; i += threads) {
    p.split.ranges[records + i] = {};
    p.split.traits[records + i] = {};
  }
  for (int i = thread; i < p.slices.counters && records == 0; i += threads) p.slices.done[i] = 0;
}

struct Quad {
  float x[4];

  // Four neighbours in memory, of which `count` exist.
  __device__ static Quad load(const float* from, int count) {
    return count >= 4 && reinterpret_cast<uintptr_t>(from) % 16 == 0 ? aligned(from) : singly(from, count);
  }
  __device__ static Quad aligned(const float* from) {
    const float4 all = __ldg(reinterpret_cast<const float4*>(from));
    return {all.x, all.y, all.z, all.w};
  }
  __device__ static Quad singly(const float* from, int count) {
    const auto value = [&](int i) { return i < count ? __ldg(from + i) : 0.0f; };
    return {value(0), value(1), value(2), value(3)};
  }
};

constexpr int SAMPLED = 2 * BK;  // values of a row, from the chunk of its first on

// `k` counts from the sample's beginning.
__device__ inline void sample_quad(Sampler& sampler, int k, const Quad& quad, float scale) {
  const Halves front({quad.x[0], quad.x[1]}, scale), back({quad.x[2], quad.x[3]}, scale);
  sampler.add(k / (BK / STEPS), bits_of(front.high), bits_of(front.low), bits_of(back.high), bits_of(back.low));
  sampler.add_signs(k / 2, bits_of(front.high)), sampler.add_signs(k / 2 + 1, bits_of(back.high));
}

// Reads a row's sample again. `threads` share the row, and `tally` has its peaks and starts.
__device__ inline void sample_row(const Problem& p, const Segment& segment, int product, int row, RowTally& tally,
                                  int thread, int threads) {
  if (tally.start() == ~0u) return;
  const int first = tally.start() / BK * BK, count = min(min(segment.end, p.k) - first, SAMPLED);
  const float scale = RowBinade(tally.peak()).scale();
  Sampler sampler;
#pragma unroll 1
  for (int k = 4 * thread; k < count; k += 4 * threads) {
    const float* const from = p.a.at(product, row, first + k);
    const auto value = [&](int i) { return k + i < count ? __ldg(from + i * p.a.column_step) : 0; };
    sample_quad(sampler, k, {value(0), value(1), value(2), value(3)}, scale);
  }
  tally.sample.absorb_atomically(sampler.sample());
}

constexpr int KEPT_QUADS = 4;  // groups of four values that a thread keeps between finding the scale and using it
constexpr int FEWEST_ACROSS = 8, MOST_ACROSS = 640, FEWEST_THREADS = 128, SAMPLERS = 32;

struct RowPlace {
  int product, row;  // the row is negative past the first product's top
};

// For an A that lies along K. blockDim.x threads share a row.
static __global__ void __launch_bounds__(MOST_ACROSS, 2) split_rows(const __grid_constant__ Problem p) {
  __shared__ RowTally tallies[FEWEST_THREADS / FEWEST_ACROSS];
  dependent::allow();

  // From the bottom up, so that the rows which the product wants first are still in L2. Finding its place again takes
  // a thread fewer registers than keeping it.
  const auto place = [&] {
    const int of_all = p.split.products * p.m - 1 - int(opaque(blockIdx.x) * blockDim.y + threadIdx.y);
    const int product = p.split.products > 1 ? max(of_all, 0) / p.m : 0;
    return RowPlace{product, of_all - product * p.m};
  };
  const auto [product, row] = place();
  const Segment segment(p);
  const int end = row < 0 ? 0 : segment.end, first = segment.begin + 4 * threadIdx.x, step = 4 * blockDim.x;
  const float* const from = p.a.at(product, row, 0);
  Quad kept[KEPT_QUADS];
  const int length = min(end, p.k);
  if ((reinterpret_cast<uintptr_t>(from) / 4 | p.k) % 4 == 0) {
#pragma unroll
    for (int i = 0, k = first; i < KEPT_QUADS; ++i, k += step) kept[i] = k < length ? Quad::aligned(from + k) : Quad{};
  } else {
#pragma unroll
    for (int i = 0, k = first; i < KEPT_QUADS; ++i, k += step) kept[i] = Quad::singly(from + k, length - k);
  }
  const auto for_each_quad = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < KEPT_QUADS; ++i) {
      if (first + i * step < end) visit(first + i * step, kept[i]);
    }
#pragma unroll 1
    for (int k = first + KEPT_QUADS * step; k < end; k += step) visit(k, Quad::load(from + k, p.k - k));
  };
  RowTally& tally = tallies[threadIdx.y];
  if (threadIdx.x == 0) tally = {};
  if (row == 0) clear_padding(p, segment, product, threadIdx.x, blockDim.x);
  __syncthreads();

  float peak = 0;
  const int own_class = threadIdx.x % WITNESSES;
  int start = 0;
  for_each_quad([&](int k, const Quad& quad) {
    if (peak == 0) start = k;
    for (const float x : quad.x) peak = fmaxf(peak, fabsf(x));
  });
  tally.note_peak(own_class, __float_as_uint(peak), ~start);
  __syncthreads();

  RowShare share(tally, own_class);
  const bool sample_is_kept = tally.start() < unsigned(segment.begin + BK);
  if (sample_is_kept && threadIdx.x < SAMPLERS) {
    Sampler sampler;
#pragma unroll
    for (int i = 0, k = 4 * threadIdx.x; i < KEPT_QUADS && k < SAMPLED; ++i, k += step)
      sample_quad(sampler, k, kept[i], share.scale);
    if (blockDim.x < SAMPLERS) {
      tally.sample.absorb_atomically(sampler.sample());
    } else if (const Sample sample = sampler.sample().of_whole_warp(); threadIdx.x == 0) {
      tally.sample = sample;
    }
  }
  uint32_t* const halves = halves_at(p, product, row, 0);
  for_each_quad([&](int k, const Quad& quad) {
    uint32_t high[2], low[2], *const to = halves + k / BK * BK + k % BK / 2;
    share.split(quad.x, k, high, low);
    *reinterpret_cast<uint2*>(to) = {high[0], high[1]};
    *reinterpret_cast<uint2*>(to + BK / 2) = {low[0], low[1]};
  });
  if (share.met_tinies()) {
    TinyValues tiny{share.scale};
#pragma unroll 1
    for (int k = first; k < end; k += step) tiny.note_four(p, from, k);
    tiny.report(tally);
  }
  share.report(tally, own_class);
  const RowPlace again = place();
  if (!sample_is_kept && threadIdx.x < SAMPLERS)
    sample_row(p, segment, again.product, again.row, tally, threadIdx.x, min(blockDim.x, SAMPLERS));
  __syncthreads();
  if (threadIdx.x == 0 && again.row >= 0) tally.publish(p, segment, again.product, again.row);
}

inline cudaError_t launch_split_rows(const Problem& p, cudaStream_t stream) {
  const int wanted = Segment::most_chunks(p) * BK / (4 * KEPT_QUADS);
  const int across =
      std::min(MOST_ACROSS, wanted <= 16 ? ceil_div(wanted, FEWEST_ACROSS) * FEWEST_ACROSS : ceil_div(wanted, 32) * 32);
  const int down = std::max(1, FEWEST_THREADS / across);
  const dim3 grid(ceil_div(p.split.products * p.m, down), p.split.segments);
  return dependent::launch(split_rows, {grid, dim3(across, down)}, stream, false, p);
}

constexpr int STRIP = 16, STRIP_RUN = 8;  // a thread holds 4 rows × STRIP_RUN of K
constexpr int MOST_STRIP_WARPS = 10, MOST_STRIP_BLOCKS = 8;
constexpr int MOST_LONE_WARPS = 16;  // a block may be larger where that saves it a cluster

// The blocks that share a strip. Before Hopper, a block is alone.
struct StripCluster {
#if __CUDA_ARCH__ >= 900
  __device__ static int blocks() { return cooperative_groups::this_cluster().num_blocks(); }
  __device__ static int rank() { return cooperative_groups::this_cluster().block_rank(); }
  __device__ static void sync() { blocks() > 1 ? cooperative_groups::this_cluster().sync() : __syncthreads(); }
  __device__ static RowTally* at(RowTally* own, int rank) {
    return blocks() > 1 ? cooperative_groups::this_cluster().map_shared_rank(own, rank) : own;
  }
#else
  __device__ static int blocks() { return 1; }
  __device__ static int rank() { return 0; }
  __device__ static void sync() { __syncthreads(); }
  __device__ static RowTally* at(RowTally* own, int) { return own; }
#endif
};

// For an A that lies along M. A cluster takes a strip of 16 rows, a chunk to a warp, and keeps it in registers while
// its blocks agree on the rows' peaks. So A is read once here too, and transposed on the way.
// A LONG strip does not fit, and is read twice.
template <bool LONG>
static __global__ void __launch_bounds__(32 * (LONG ? MOST_STRIP_WARPS : MOST_LONE_WARPS), 2)
    split_strips(const __grid_constant__ Problem p) {
  __shared__ RowTally own[STRIP], whole[STRIP];  // of this block's chunks, and of the cluster's
  dependent::allow();
  const StripCluster cluster;
  const Segment segment(p);
  const int blocks = cluster.blocks(), rank = cluster.rank(), strips = ceil_div(p.m, STRIP);
  const auto place = [&] {
    const int of_all = (gridDim.x - 1 - opaque(blockIdx.x)) / blocks;
    return RowPlace{of_all / strips, of_all % strips * STRIP};
  };
  const RowPlace strip = place();
  const int product = strip.product, top = strip.row;
  const int in_strip = threadIdx.x % 4 * 4, row = top + in_strip, own_class = threadIdx.x / 4 % WITNESSES;
  const int first = segment.begin + (rank * blockDim.x + threadIdx.x) / 4 * STRIP_RUN,
            step = blocks * blockDim.x / 4 * STRIP_RUN;
  const int end = segment.end, length = min(end, p.k);

  const auto load = [&](Quad(&run)[STRIP_RUN], int k) {
    const float* from = p.a.at(product, row, k);
    if (row + 4 <= p.m && k + STRIP_RUN <= length &&
        (reinterpret_cast<uintptr_t>(from) / 4 | p.a.column_step) % 4 == 0) {
#pragma unroll
      for (int i = 0; i < STRIP_RUN; ++i, from = opaque(from + p.a.column_step)) run[i] = Quad::aligned(from);
    } else {
#pragma unroll
      for (int i = 0; i < STRIP_RUN; ++i, from = opaque(from + p.a.column_step)) {
        run[i] = Quad::singly(from, k + i < length ? p.m - row : 0);
      }
    }
  };
  Quad run[STRIP_RUN];
  load(run, first);
  if (threadIdx.x < STRIP) own[threadIdx.x] = whole[threadIdx.x] = {};
  if (top == 0 && rank == 0) clear_padding(p, segment, product, threadIdx.x, blockDim.x);
  __syncthreads();

  // The second pass goes backward, so that it starts on the run that is still in registers.
  float peaks[4] = {};
  int k = first, starts[4] = {};
#pragma unroll 1
  while (true) {
#pragma unroll
    for (int r = 0; r < 4; ++r) starts[r] = peaks[r] == 0 ? k : starts[r];
#pragma unroll
    for (int i = 0; i < 4 * STRIP_RUN; ++i) peaks[i % 4] = fmaxf(peaks[i % 4], fabsf(run[i / 4].x[i % 4]));
    if (!LONG || k + step >= end) break;
    load(run, k += step);
  }
#pragma unroll
  for (int r = 0; r < 4; ++r) own[in_strip + r].note_peak(own_class, __float_as_uint(peaks[r]), ~starts[r]);
  cluster.sync();
  for (int i = threadIdx.x; i < STRIP * WITNESSES * blocks; i += blockDim.x) {
    const int r = i / WITNESSES % STRIP, of_class = i % WITNESSES;
    const RowTally& theirs = cluster.at(own, i / (STRIP * WITNESSES))[r];
    whole[r].note_peak(of_class, theirs.peaks[of_class], theirs.starts[of_class]);
  }
  __syncthreads();

#pragma unroll 1
  while (k < end) {
    unsigned with_tinies = 0;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      float x[STRIP_RUN];
#pragma unroll
      for (int i = 0; i < STRIP_RUN; ++i) x[i] = run[i].x[r];
      uint32_t high[4], low[4], *const to = halves_at(p, product, opaque(row) + r, k);
      if (row + r >= p.m) continue;
      RowShare share(whole[opaque(in_strip) + r], own_class);
      share.split(x, k, high, low);
      *reinterpret_cast<uint4*>(to) = {high[0], high[1], high[2], high[3]};
      *reinterpret_cast<uint4*>(to + BK / 2) = {low[0], low[1], low[2], low[3]};
      with_tinies |= share.met_tinies() << r;
      share.report(own[in_strip + r], own_class);
    }
#pragma unroll 1
    for (; with_tinies != 0; with_tinies &= with_tinies - 1) {
      const int r = __ffs(with_tinies) - 1;
      TinyValues tiny{RowBinade(whole[in_strip + r].peak()).scale()};
#pragma unroll
      for (int i = 0; i < STRIP_RUN; i += 4) tiny.note_four(p, p.a.at(product, row + r, 0), k + i);
      tiny.report(own[in_strip + r]);
    }
    if (!LONG || k == first) break;
    load(run, k -= step);
  }
  const RowPlace again = place();
  if (const int r = threadIdx.x % STRIP; cluster.rank() == 0) {
    sample_row(p, Segment(p), again.product, again.row + r, whole[r], threadIdx.x / STRIP, blockDim.x / STRIP);
  }
  __syncthreads();
  if (threadIdx.x < STRIP) cluster.at(whole, 0)[threadIdx.x].absorb_atomically(own[threadIdx.x]);
  cluster.sync();
  if (cluster.rank() == 0 && threadIdx.x < min(STRIP, p.m - again.row))
    whole[threadIdx.x].publish(p, segment, again.product, again.row + threadIdx.x);
}

inline cudaError_t launch_split_strips(const Problem& p, bool clusters, cudaStream_t stream) {
  const int chunks = Segment::most_chunks(p);
  unsigned blocks = 1;
  const int most_warps = chunks <= MOST_LONE_WARPS ? MOST_LONE_WARPS : MOST_STRIP_WARPS;
  while (clusters && blocks < MOST_STRIP_BLOCKS && chunks > most_warps * blocks) blocks *= 2;
  const int warps = std::min<int>(most_warps, ceil_div(chunks, blocks));
  const dependent::Shape shape{dim3(blocks * p.split.products * ceil_div(p.m, STRIP), p.split.segments), 32 * warps, 0,
                               blocks};
  return dependent::launch(chunks > blocks * warps ? split_strips<true> : split_strips<false>, shape, stream, false, p);
}

}  // namespace k9
