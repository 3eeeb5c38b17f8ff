// Which block computes what. Whole waves of tiles go one to a block. The tiles left over would make a partial wave, so
// their steps along K are laid end to end and dealt evenly to the blocks instead (stream-K).
#pragma once

#include "sgemm.cuh"
#include "tile_order.cuh"

namespace {

// A run of steps within one tile.
struct Piece {
  int product;
  int64_t row, column;  // of the tile's first output
  int first_step, steps;
  int slot;  // where its partial sums go in the workspace; WHOLE if it covers all of K and goes straight to C
  static constexpr int WHOLE = -1;
};

struct Schedule {
  int tile_rows, tile_columns;  // in one product
  int tiles;                    // in all
  int steps;                    // stages along K in one tile
  int blocks;                   // in the grid
  int whole_tiles;              // the tiles after these are split
  int share;                    // steps of split tiles for each block

  __host__ __device__ int split_tiles() const { return tiles - whole_tiles; }

  // A block's piece of a split tile has the slot block + tile. Both only grow along the steps, so no two pieces
  // collide.
  int slots() const { return split_tiles() == 0 ? 0 : blocks + split_tiles(); }
  __device__ int first_block(int split_tile) const { return int64_t(split_tile) * steps / share; }
  __device__ int last_block(int split_tile) const { return (int64_t(split_tile + 1) * steps - 1) / share; }

  template <class T>
  __device__ Piece locate(int tile) const {
    const TilePlace place = place_tile<T::BM>(tile, tile_rows, tile_columns);
    return {place.product, int64_t(place.down) * T::BM, int64_t(place.across) * T::BN, 0, steps, Piece::WHOLE};
  }
};

// One block's pieces, in order.
template <class T>
class Pieces {
 public:
  __device__ explicit Pieces(const Schedule& schedule)
      : schedule_(schedule), tile_(blockIdx.x), left_(schedule.share) {}

  __device__ bool next(Piece& piece) {
    if (tile_ < schedule_.whole_tiles) {
      piece = schedule_.locate<T>(tile_);
      tile_ += schedule_.blocks;
      return true;
    }
    if (left_ == 0) return false;
    const int64_t position = int64_t(blockIdx.x + 1) * schedule_.share - left_;
    const int split_tile = position / schedule_.steps;
    if (split_tile >= schedule_.split_tiles()) return false;
    piece = schedule_.locate<T>(schedule_.whole_tiles + split_tile);
    piece.first_step = position - int64_t(split_tile) * schedule_.steps;
    piece.steps = min(left_, schedule_.steps - piece.first_step);
    piece.slot = blockIdx.x + split_tile;
    left_ -= piece.steps;
    return true;
  }

 private:
  const Schedule& schedule_;
  int tile_, left_;
};

}  // namespace
