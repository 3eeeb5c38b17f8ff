// The order in which persistent blocks take tiles: product by product, and within each down bands of 2048 rows, so
// that one wave covers a square of C and shares its operands in L2.
#pragma once

#include <cuda_runtime.h>

struct TilePlace {
  int product, down, across;  // in tiles
};

template <int BM>
__device__ inline TilePlace place_tile(unsigned tile, unsigned tiles_down, unsigned tiles_across) {
  constexpr unsigned BAND = 2048 / BM;
  const unsigned product = tile / (tiles_down * tiles_across);
  tile -= product * tiles_down * tiles_across;
  const unsigned top = tile / (min(BAND, tiles_down) * tiles_across) * BAND, within = tile - top * tiles_across;
  const unsigned height = min(BAND, tiles_down - top);
  return {int(product), int(top + within % height), int(within / height)};
}
