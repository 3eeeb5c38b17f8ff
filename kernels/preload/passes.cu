// The GPU's side of passes.h. It is linked with auto, not into the library that is preloaded.
#include <cfloat>

#include "dependent_launch.cuh"
#include "passes.h"
#include "sgemm.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / 32, TILE = 32;

// A tile passes through shared memory, so that both the reads and the writes run along rows.
__global__ void __launch_bounds__(THREADS) copy_complex(const ComplexCopy job, unsigned down, unsigned across) {
  __shared__ float2 tile[TILE][TILE + 1];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t matrix = blockIdx.x / across / down;
  const int64_t top = int64_t{TILE} * (blockIdx.x / across % down), left = int64_t{TILE} * (blockIdx.x % across);
  const float2* const from = reinterpret_cast<const float2*>(job.from) + matrix * job.from_stride;
  float2* const to = reinterpret_cast<float2*>(job.to) + matrix * job.to_stride;
#pragma unroll
  for (int line = warp, pass = 0; pass < TILE / WARPS; ++pass, line += WARPS) {
    const int i = job.transposed ? lane : line, j = job.transposed ? line : lane;
    const int64_t row = top + i, column = left + j;
    if (row >= job.rows || column >= job.columns) continue;
    tile[i][j] = from[job.transposed ? column * job.from_ld + row : row * job.from_ld + column];
  }
  __syncthreads();
  const float re = job.factor[0], im = job.factor[1];
  for (int i = warp; i < TILE && top + i < job.rows && left + lane < job.columns; i += WARPS) {
    float2 z = tile[i][lane];
    if (job.conjugated) z.y = -z.y;
    if (re != 1 || im != 0) z = {re * z.x - im * z.y, re * z.y + im * z.x};  // or 0·Inf would make a NaN
    float2* const at = to + ((top + i) << job.doubled) * job.to_ld + left + lane;
    *at = z;
    if (job.doubled) at[job.to_ld] = {-z.y, z.x};
  }
}

// A block takes a row. Each thread has several reads under way before its first write.
__global__ void __launch_bounds__(THREADS) update_triangles(const TriangleUpdate job) {
  constexpr int AT_ONCE = 4;
  const int row = blockIdx.x, side = job.side, diagonal = row % side, corner = row - diagonal;
  const int end = job.lower ? diagonal + 1 : min(side, int(job.rows) - corner);
  const float* const from = job.blocks + row * job.side;
  float* const to = job.c + row * job.ldc + corner;
  for (int first = (job.lower ? 0 : diagonal) + threadIdx.x; first < end; first += AT_ONCE * THREADS) {
    float sums[AT_ONCE], kept[AT_ONCE];
#pragma unroll
    for (int i = 0, j = first; i < AT_ONCE; ++i, j += THREADS) {
      sums[i] = j < end ? from[j] : 0;
      kept[i] = j < end && job.beta != 0 ? to[j] : 0;
    }
#pragma unroll
    for (int i = 0, j = first; i < AT_ONCE; ++i, j += THREADS) {
      if (j < end) to[j] = fmaf(job.beta, kept[i], sums[i]);
    }
  }
}

constexpr int ROWS = Substitution::MOST_ROWS, BAND = ROWS / WARPS, VECTORS = 32;
static_assert(BAND * BAND == THREADS);

// A thread's row and column in a square. Neighbouring threads take neighbours in memory, whichever way a matrix lies.
__device__ int row_in_square(bool along_rows) { return along_rows ? threadIdx.x / BAND : threadIdx.x % BAND; }
__device__ int column_in_square(bool along_rows) { return along_rows ? threadIdx.x % BAND : threadIdx.x / BAND; }

// A division whose slow part is done beforehand, and which has no branch: a reciprocal, and one step of Newton's.
struct alignas(16) Divisor {
  float scale, value, reciprocal;  // a subnormal is scaled, or its reciprocal would overflow

  __device__ static Divisor of(float value) {
    const float scale = fabsf(value) < FLT_MIN ? 0x1p24f : 1;
    return {scale, value * scale, 1 / (value * scale)};
  }

  __device__ float divide(float x) const {
    const float guess = x * scale * reciprocal, better = fmaf(fmaf(-value, guess, x * scale), reciprocal, guess);
    return fabsf(better) <= FLT_MAX ? better : guess;
  }
};

struct SubstitutionShared {
  alignas(16) float squares[WARPS * (WARPS + 1) / 2][BAND][BAND + 4];  // of L, on and below its diagonal
  Divisor divisors[ROWS];
  float x[ROWS][VECTORS + 1];

  __device__ auto& square(int down, int across) { return squares[down * (down + 1) / 2 + across]; }
};

extern __shared__ SubstitutionShared dynamic_shared[];

// A lane takes a vector, and a warp a band of its rows. The warps solve their bands in turn, and those below subtract
// each band as it is published. It inverts no block, so it is as stable as substitution is.
__global__ void __launch_bounds__(THREADS, 2) substitute(const Substitution job) {
  SubstitutionShared& shared = dynamic_shared[0];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;

  const bool along_rows = abs(job.column_step) == 1, along_vectors = abs(job.element_step) == 1;
  const int i = row_in_square(along_rows), j = column_in_square(along_rows);
  const auto for_each_element = [&](auto visit) {
#pragma unroll
    for (int pass = 0; pass < ROWS * VECTORS / THREADS; ++pass) {
      const unsigned index = pass * THREADS + threadIdx.x;
      const int row = along_vectors ? index % ROWS : index / VECTORS, own = along_vectors ? index / ROWS : lane;
      const int64_t vector = int64_t{VECTORS} * blockIdx.x + own;
      visit(shared.x[row][own], job.x + row * job.element_step + vector * job.vector_step,
            row < job.rows && vector < job.count);
    }
  };
  // Whatever lies outside the problem is the identity.
  for_each_element([&](float& kept, const float* at, bool inside) { kept = inside ? job.alpha * __ldcg(at) : 0; });
#pragma unroll
  for (int down = 0; down < WARPS; ++down) {
#pragma unroll
    for (int across = 0; across <= down; ++across) {
      const int row = down * BAND + i, column = across * BAND + j;
      const bool stored = row < job.rows && column + job.unit_diagonal <= row;
      shared.square(down, across)[i][j] =
          stored ? __ldg(job.l + row * job.row_step + column * job.column_step) : row == column;
    }
  }
  __syncthreads();
  if (lane < BAND) shared.divisors[warp * BAND + lane] = Divisor::of(shared.square(warp, warp)[lane][lane]);
  __syncthreads();

  float x[BAND];
#pragma unroll
  for (int r = 0; r < BAND; ++r) x[r] = shared.x[warp * BAND + r][lane];
#pragma unroll 1
  for (int band = 0; band * BAND < job.rows; ++band) {
    if (warp == band) {
      const auto& l = shared.square(band, band);
#pragma unroll
      for (int r = 0; r < BAND; ++r) {
#pragma unroll
        for (int k = 0; k < r; ++k) x[r] = fmaf(-l[r][k], x[k], x[r]);
        x[r] = shared.divisors[band * BAND + r].divide(x[r]);
      }
#pragma unroll
      for (int r = 0; r < BAND; ++r) shared.x[band * BAND + r][lane] = x[r];
    }
    __syncthreads();
    if (warp > band) {
      const auto& l = shared.square(warp, band);
      float solved[BAND];
#pragma unroll
      for (int k = 0; k < BAND; ++k) solved[k] = shared.x[band * BAND + k][lane];
#pragma unroll
      for (int r = 0; r < BAND; ++r) {
        float sum = 0;  // apart from x, which is then rounded once a band
#pragma unroll
        for (int k = 0; k < BAND; ++k) sum = fmaf(l[r][k], solved[k], sum);
        x[r] -= sum;
      }
    }
  }
  for_each_element([](float kept, float* at, bool inside) {
    if (inside) *at = kept;
  });
}

// 1/√x, with one step of Newton's.
__device__ float inverse_root(float x) {
  const float guess = rsqrtf(x);
  return x > FLT_MAX ? guess : fmaf(fmaf(-x * guess, guess, 1), guess / 2, guess);
}

// A block factorises a panel's diagonal block, column by column. With BELOW it takes ROWS more of the panel's rows
// along, and stores only those. A thread holds the same element of every square.
template <bool BELOW>
__global__ void __launch_bounds__(THREADS) factorise(const Factorisation job) {
  constexpr int BANDS = ROWS / BAND, SQUARES = BELOW ? 2 * BANDS : BANDS;
  alignas(16) __shared__ float columns[2][BAND][SQUARES + 4];
  const bool along_rows = job.column_step == 1;
  const int i = row_in_square(along_rows), j = column_in_square(along_rows);
  const int first = BELOW ? job.first : ROWS * blockIdx.x, rows = job.rows - first, skipped = ROWS * blockIdx.x;
  float* const corner = job.a + (first + i) * job.row_step + (first + j) * job.column_step;
  const auto for_each_of_band = [&](int band, auto visit) {
#pragma unroll
    for (int down = band; down < SQUARES; ++down) {
      const int top = down * BAND + (down < BANDS ? 0 : skipped);
      visit(down, corner + top * job.row_step + band * BAND * job.column_step,
            top + i < rows && (down > band || j <= i));
    }
  };
  // Whatever lies outside the problem is the identity. Sums stay apart from A, which is then rounded once.
  float a[BANDS][SQUARES], sums[BANDS][SQUARES] = {};
  const auto load = [&](int band) {
    for_each_of_band(band, [&](int down, const float* at, bool inside) {
      a[band][down] = inside ? __ldcg(at) : down == band && i == j;
    });
  };
  load(0);

  int failed = 0;
#pragma unroll
  for (int band = 0; band < BANDS; ++band) {
    if (band + 1 < BANDS) load(band + 1);
    float own_share = 0;
#pragma unroll 1
    for (int k = 0; k < BAND; ++k) {
      auto& column = columns[k % 2];
      if (j == k) {
#pragma unroll
        for (int down = band; down < SQUARES; ++down) column[i][down] = a[band][down] -= sums[band][down];
      }
      __syncthreads();
      const float pivot = column[k][band], share = inverse_root(pivot);
      if (j == k) own_share = share;
      if (!failed && !(pivot > 0)) failed = first + band * BAND + k + 1;
#pragma unroll
      for (int across = band; across < BANDS; ++across) {
        const float factor = column[j][across] * share * share;
#pragma unroll
        for (int down = across; down < SQUARES; ++down) {
          sums[across][down] = fmaf(column[i][down], factor, sums[across][down]);
        }
      }
    }
    for_each_of_band(band, [&](int down, float* at, bool inside) {
      const float rest = a[band][down];
      if (inside && BELOW == (down >= BANDS)) *at = down == band && i == j ? sqrtf(rest) : rest * own_share;
    });
  }
  // Each panel reports once, and in order.
  const bool reports = threadIdx.x == 0 && first + ROWS + (BELOW ? skipped + ROWS : 0) >= job.rows;
  if (reports && (first == 0 || *job.info == 0)) *job.info = failed;
}

}  // namespace

cudaError_t ridgepoint_copy_complex(const ComplexCopy& job, cudaStream_t stream) {
  const int64_t down = ceil_div(job.rows, TILE), across = ceil_div(job.columns, TILE);
  if (job.batch * down * across > INT32_MAX) return cudaErrorInvalidConfiguration;
  return dependent::launch(copy_complex, {job.batch * down * across, THREADS}, stream, false, job, down, across);
}

cudaError_t ridgepoint_update_triangles(const TriangleUpdate& job, cudaStream_t stream) {
  return dependent::launch(update_triangles, {job.rows, THREADS}, stream, false, job);
}

cudaError_t ridgepoint_substitute(const Substitution& job, cudaStream_t stream) {
  cudaFuncSetAttribute(substitute, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(SubstitutionShared));
  const dependent::Shape shape{ceil_div(job.count, VECTORS), THREADS, sizeof(SubstitutionShared)};
  return dependent::launch(substitute, shape, stream, false, job);
}

cudaError_t ridgepoint_factorise(const Factorisation& job, cudaStream_t stream) {
  const int blocks = ceil_div(job.rows - (job.below ? job.first + ROWS : 0), ROWS);
  return dependent::launch(job.below ? factorise<true> : factorise<false>, {blocks, THREADS}, stream, false, job);
}
