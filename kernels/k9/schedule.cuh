// Which block computes what. Blocks are persistent and take jobs in turn: whole waves of whole tiles, and then the
// tiles that would leave a last wave part empty, each cut along K into slices. Those go last because joining them is a
// chain of loads, each of which would queue behind the other blocks' streams of B.
#pragma once

#include "problem.cuh"
#include "tile_order.cuh"

namespace k9 {

struct Job {
  int product, row, column;  // of the tile's first output
  int first_chunk, end_chunk;
  int cut_tile, slice;  // cut_tile counts this block's tile among those that are cut; it is negative for a whole one

  __device__ Outputs outputs(int first_row = 0) const { return {row + first_row, column + Outputs::column_in_tile()}; }
};

struct Schedule {
  int cluster;                           // 1 or 2 blocks, side by side along N, that share their loads of A
  int tiles_down, tiles_across, chunks;  // of one product; a cluster's tiles count as one
  int whole_tiles, cut_tiles, slices;    // of the whole batch
  bool forecasts;                        // tiles take long enough for forecast.cuh's pause not to count

  __host__ __device__ int jobs() const { return whole_tiles + cut_tiles * slices; }

  __device__ int rank() const { return blockIdx.x & (cluster - 1); }
  __device__ int first_job() const { return blockIdx.x >> (cluster - 1); }
  __device__ int job_step() const { return gridDim.x >> (cluster - 1); }
  __device__ Verdicts& verdicts(const Problem& p, int index) const { return p.verdicts[index * cluster + rank()]; }

  template <class T>
  __device__ Job job(int index) const {
    Job job{0, 0, 0, 0, chunks, -1, 0};
    unsigned tile = index;
    if (index >= whole_tiles) {
      const unsigned cut = unsigned(index - whole_tiles) % cut_tiles;
      tile = whole_tiles + cut;
      job.cut_tile = cut * cluster + rank();
      job.slice = unsigned(index - whole_tiles) / cut_tiles;
      job.first_chunk = unsigned(chunks) * job.slice / slices;
      job.end_chunk = unsigned(chunks) * (job.slice + 1) / slices;
    }
    const TilePlace place = place_tile<T::BM>(tile, tiles_down, tiles_across);
    job.product = place.product;
    job.row = place.down * T::BM;
    job.column = (place.across * cluster + rank()) * T::BN;
    return job;
  }
};

}  // namespace k9
