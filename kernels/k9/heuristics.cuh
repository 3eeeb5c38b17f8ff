// Chooses the tile, the orientation and the cuts along K, by estimating the time of each.
#pragma once

#include <algorithm>
#include <cmath>

#include "schedule.cuh"

namespace k9 {

template <class... T>
struct TilingList {
  template <class Visit>
  static void for_each(Visit visit) {
    (visit(T{}), ...);
  }
};

using Tilings = TilingList<Tiling<32, 128, 5>, Tiling<32, 192, 3>, Tiling<64, 128, 4>, Tiling<128, 128, 3>,
                           Tiling<192, 128, 3>, Tiling<256, 128, 2>>;

// TMA's coordinates and the counts of tiles and rows are 32-bit, and its strides are positive.
inline bool fits(const SgemmArgs& args) {
  const double m = args.m, n = args.n, batch = args.batch;
  return std::max({batch * m, batch * n, double(args.k)}) <= 0x1p29 && batch * m * n <= 0x1p40 &&
         (args.batch == 1 || std::min(args.stride_a, args.stride_b) >= 0);
}

// The problem as the kernels see it. Their A is split beforehand, and their B is read where it lies. Transposing the
// problem lets the smaller operand, or the one that lies along K, be A.
struct Orientation {
  bool transposed;
  int64_t m, n;
  bool a_along_k, b_along_k;
  // TMA steps from one B to the next by a multiple of 16 bytes. Any other batch takes four turns, of every fourth
  // product.
  int turns;
  int64_t products, a_products, b_products;  // in the first turn

  Orientation() = default;
  Orientation(const SgemmArgs& args, bool transpose) : transposed(transpose), m(args.m), n(args.n) {
    a_along_k = !args.trans_a, b_along_k = args.trans_b;
    int64_t a_step = args.stride_a, b_step = args.stride_b;
    if (transposed) std::swap(m, n), std::swap(a_along_k, b_along_k), std::swap(a_step, b_step);
    turns = b_step % 4 == 0 ? 1 : std::min<int64_t>(4, args.batch);
    products = ceil_div(args.batch, turns);
    a_products = a_step ? products : 1, b_products = b_step ? products : 1;
  }
};

struct Choice {
  int bm, bn;
  Orientation side;
  int blocks;
  Schedule schedule;
  double microseconds;  // estimated

  int counters() const { return schedule.cut_tiles * schedule.cluster * ceil_div(bm, 128) * bn / WARP_COLUMNS; }
  size_t slice_bytes() const {
    return sizeof(float) * schedule.cut_tiles * schedule.cluster * schedule.slices * bm * bn;
  }
};

inline Choice arrange(const SgemmArgs& args, const Orientation& side, int sms, int bm, int bn, int cluster,
                      int slices) {
  Schedule s{cluster, int(ceil_div(side.m, bm)), int(ceil_div(side.n, cluster * bn)), int(ceil_div(args.k, BK))};
  const int tiles = side.products * s.tiles_down * s.tiles_across, wave = sms / cluster;
  s.slices = slices;
  s.cut_tiles = slices > 1 ? tiles % wave : 0;
  s.whole_tiles = tiles - s.cut_tiles;
  s.forecasts = s.chunks >= 32 && bm >= 128;
  return {bm, bn, side, cluster * std::min(wave, s.jobs()), s};
}

// In microseconds. The constants are fitted to a few thousand timings on an H200, of random shapes under every tiling.
inline double estimate(const SgemmArgs& args, const Choice& choice) {
  const Schedule& s = choice.schedule;
  const Orientation& side = choice.side;
  const auto megabytes = [](double count, double rows, double columns) { return 4e-6 * count * rows * columns; };
  const double a = megabytes(side.a_products, side.m, args.k), b = megabytes(side.b_products, side.n, args.k);
  const double c = megabytes(side.products, side.m, side.n), area = choice.bm * choice.bn / 16384.0;
  const int wave = choice.blocks / s.cluster;
  const int whole_waves = ceil_div(s.whole_tiles, wave), cut_waves = ceil_div(s.cut_tiles * s.slices, wave);

  const double start = 8.5 + (side.a_along_k ? 0.42 * a : 0.7 + 0.67 * a + 0.0003 * args.k);
  const double crowding = (1 + 0.00145 * choice.blocks) * (s.cluster == 2 ? 0.994 : 1);
  const double unaligned = (side.transposed ? args.lda : args.ldb) % 4 == 0 ? 0 : side.b_along_k ? 0.12 : 0.05;
  const double chunk = (0.28 + 0.0016 * choice.bn + 0.6 * area + 0.04 * area * area) * crowding + unaligned;
  const double finish = 0.95 + area * (1.3 + 1.35 * side.transposed + 2.9 * (args.n % 2));
  const double math = whole_waves * (s.chunks * chunk + finish) + cut_waves * ceil_div(s.chunks, s.slices) * chunk +
                      (cut_waves > 0) * finish;
  const double memory = 0.275 * b + 0.46 * c;
  const double joins = cut_waves * (0.9 + 0.37 * s.slices * area) + 0.35e-6 * choice.slice_bytes();
  // Math and memory overlap, though not perfectly when they are close.
  return side.turns * (start + std::pow(std::pow(math, 6) + std::pow(memory, 6), 1.0 / 6) + joins);
}

inline Choice choose(const SgemmArgs& args, int sms) {
  constexpr size_t MOST_SLICE_BYTES = 48 << 20;
  Choice best{};
  best.microseconds = INFINITY;
  const auto consider = [&](Choice choice) {
    choice.microseconds = estimate(args, choice);
    if (choice.slice_bytes() <= MOST_SLICE_BYTES && choice.microseconds < best.microseconds) best = choice;
  };
  for (const Orientation& side : {Orientation(args, false), Orientation(args, true)}) {
    Tilings::for_each([&](auto tiling) {
      // Sharing A within a pair of blocks pays only where A is at least half of what a block loads.
      for (int cluster = 1; cluster <= std::min(tiling.BM >= tiling.BN ? 2 : 1, sms); ++cluster) {
        const auto cut_into = [&](int slices) {
          return arrange(args, side, sms, tiling.BM, tiling.BN, cluster, slices);
        };
        const Choice whole = cut_into(1);
        consider(whole);
        const int wave = sms / cluster, left_over = whole.schedule.whole_tiles % wave;
        if (left_over == 0) continue;
        for (const double waves_to_fill : {0.125, 0.25, 0.5, 0.75, 1.0, 2.0, 3.0}) {
          const int slices = std::min<int>(waves_to_fill * wave / left_over, whole.schedule.chunks);
          if (slices > 1) consider(cut_into(slices));
        }
      }
    });
  }
  return best;
}

}  // namespace k9
