// Which block computes what. Blocks are persistent and take jobs in turn: whole waves of whole tiles and, before
// them, the tiles that would leave a last wave part empty, each cut along K into slices. The slices go first so that
// joining them overlaps with the next tile's loads.
#pragma once

#include "problem.cuh"

namespace k9 {

// The float4s that a thread leaves in the workspace for one slice: its sums, then its ColumnRange.
__host__ __device__ constexpr int slice_quads(int bm) { return bm / 8 + 1; }

struct Job {
  int row, column;  // of the tile's first output
  int first_chunk, end_chunk;
  int cut_tile, slice;  // cut_tile counts this block's tile among those that are cut; it is negative for a whole one
};

struct Schedule {
  int cluster;                           // 1 or 2 blocks, side by side along N, that share their loads of A
  int tiles_down, tiles_across, chunks;  // a cluster's tiles count as one
  int whole_tiles, cut_tiles, slices;

  __host__ __device__ int jobs() const { return whole_tiles + cut_tiles * slices; }

  __device__ int rank() const { return blockIdx.x & (cluster - 1); }
  __device__ int first_job() const { return blockIdx.x >> (cluster - 1); }
  __device__ int job_step() const { return gridDim.x >> (cluster - 1); }

  template <class T>
  __device__ Job job(int index) const {
    Job job{0, 0, 0, chunks, -1, 0};
    unsigned tile = index - cut_tiles * slices;
    if (index < cut_tiles * slices) {
      const unsigned cut = unsigned(index) % cut_tiles;
      tile = whole_tiles + cut;
      job.cut_tile = cut * cluster + rank();
      job.slice = unsigned(index) / cut_tiles;
      job.first_chunk = unsigned(chunks) * job.slice / slices;
      job.end_chunk = unsigned(chunks) * (job.slice + 1) / slices;
    }
    // Tiles run down bands of 2048 rows, so that a wave covers a square of C and shares its operands in L2.
    constexpr unsigned BAND = 2048 / T::BM;
    const unsigned top = tile / (BAND * tiles_across) * BAND, within = tile - top * tiles_across;
    const unsigned height = min(BAND, tiles_down - top);
    job.row = (top + within % height) * T::BM;
    job.column = (within / height * cluster + rank()) * T::BN;
    return job;
  }
};

}  // namespace k9
