// Which block computes what. Blocks are persistent and take jobs in turn: whole waves of whole tiles, and then the
// tiles that would leave a last wave part empty, each cut along K into slices. Those go last because joining them is a
// chain of loads, each of which would queue behind the other blocks' streams of B.
#pragma once

#include "tile_order.cuh"
#include "tiling.cuh"

namespace k9 {

struct Job {
  int product, row, column;  // of the tile's first output
  int first_chunk, end_chunk;
  int cut_tile, slice;  // cut_tile counts this block's tile among those that are cut; it is negative for a whole one

  __device__ Outputs outputs(int first_row = 0) const { return {row + first_row, column + Outputs::column_in_tile()}; }
};

__device__ inline int slice_start(unsigned chunks, int slice, int slices) { return chunks * slice / slices; }

struct Schedule {
  int cluster;                           // 1 or 2 blocks, side by side along N, that share their loads of A
  int tiles_down, tiles_across, chunks;  // of one product; a cluster's tiles count as one
  int whole_tiles, cut_tiles, slices;    // of the whole batch
  bool joined_apart;                     // a kernel of its own adds the slices up
  bool forecasts;                        // tiles take long enough for a Forecast's pause not to count

  __host__ __device__ int jobs() const { return whole_tiles + cut_tiles * slices; }
  // Where every tile is cut, each slice of a row of A gets a scale of its own. Short rows are split in one pass.
  int segments() const { return whole_tiles == 0 ? slices : 1; }

  __device__ int rank() const { return blockIdx.x & (cluster - 1); }
  __device__ int first_job() const { return blockIdx.x >> (cluster - 1); }
  __device__ int job_step() const { return gridDim.x >> (cluster - 1); }
  __device__ int index_in(unsigned round) const { return first_job() + round * job_step(); }

  template <class T>
  __device__ Job job(int index) const {
    return job<T>(index, rank());
  }

  template <class T>
  __device__ Job job(int index, int rank) const {
    Job job{0, 0, 0, 0, chunks, -1, 0};
    unsigned tile = index;
    if (index >= whole_tiles) {
      const unsigned cut = unsigned(index - whole_tiles) % cut_tiles;
      tile = whole_tiles + cut;
      job.cut_tile = cut * cluster + rank;
      job.slice = unsigned(index - whole_tiles) / cut_tiles;
      job.first_chunk = slice_start(chunks, job.slice, slices);
      job.end_chunk = slice_start(chunks, job.slice + 1, slices);
    }
    const TilePlace place = place_tile<T::BM>(tile, tiles_down, tiles_across);
    job.product = place.product;
    job.row = place.down * T::BM;
    job.column = (place.across * cluster + rank) * T::BN;
    return job;
  }
};

}  // namespace k9
