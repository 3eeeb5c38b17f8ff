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

// The transposed tilings serve a narrow N, where the larger operand is A and should be the one that is read once.
using Tilings =
    TilingList<Tiling<32, 128, 5>, Tiling<32, 192, 3>, Tiling<64, 128, 4>, Tiling<128, 128, 3>, Tiling<192, 128, 3>,
               Tiling<256, 128, 2>, Tiling<32, 128, 5, true>, Tiling<64, 128, 4, true>, Tiling<128, 128, 3, true>>;

// TMA's coordinates and the counts of tiles are 32-bit.
inline bool fits(const SgemmArgs& args) {
  return std::max({args.m, args.n, args.k}) <= 1 << 29 && args.m * args.n <= int64_t{1} << 40;
}

struct Choice {
  int bm, bn;
  bool transposed;
  int blocks;
  Schedule schedule;
  double microseconds;  // estimated

  int cut_warps() const { return schedule.cut_tiles * schedule.cluster * bn / WARP_COLUMNS; }
  size_t slice_bytes() const { return sizeof(float4) * cut_warps() * 32 * schedule.slices * slice_quads(bm); }
};

inline Choice arrange(const SgemmArgs& args, int sms, int bm, int bn, bool transposed, int cluster, int slices) {
  const int64_t m = transposed ? args.n : args.m, n = transposed ? args.m : args.n;
  Schedule s{cluster, int(ceil_div(m, bm)), int(ceil_div(n, cluster * bn)), int(ceil_div(args.k, BK))};
  const int tiles = s.tiles_down * s.tiles_across, wave = sms / cluster;
  s.slices = slices;
  s.cut_tiles = slices > 1 ? tiles % wave : 0;
  s.whole_tiles = tiles - s.cut_tiles;
  return {bm, bn, transposed, cluster * std::min(wave, s.jobs()), s};
}

// In microseconds. The constants are fitted to a few thousand timings on an H200, of random shapes under every tiling.
inline double estimate(const SgemmArgs& args, const Choice& choice) {
  const Schedule& s = choice.schedule;
  const auto megabytes = [](double rows, double columns) { return 4e-6 * rows * columns; };
  const double a = megabytes(choice.transposed ? args.n : args.m, args.k), c = megabytes(args.m, args.n);
  const double b = megabytes(choice.transposed ? args.m : args.n, args.k), area = choice.bm * choice.bn / 16384.0;
  const int wave = choice.blocks / s.cluster;
  const int whole_waves = ceil_div(s.whole_tiles, wave), cut_waves = ceil_div(s.cut_tiles * s.slices, wave);

  // A transposed split reads down B's columns, a block to each.
  const double start = 5.8 + s.cluster + (choice.transposed ? 1.57 * a + 0.00033 * args.k : 0.55 * a);
  const double chunk = (0.23 + 0.0038 * choice.bn + 0.38 * area + 0.15 * area * area) * (s.cluster == 2 ? 0.985 : 1);
  const double finish = 1.15 + area * (2.5 + 1.1 * choice.transposed + 1.75 * (args.n % 2));
  const double math = whole_waves * (s.chunks * chunk + finish) + cut_waves * ceil_div(s.chunks, s.slices) * chunk +
                      (cut_waves > 0) * finish;
  const double memory = 0.30 * b + 0.45 * c;
  const double joins = cut_waves * (0.37 + s.slices * (0.09 + 0.33 * area)) + 0.26e-6 * choice.slice_bytes();
  // Math and memory overlap, though not perfectly when they are close.
  return start + std::pow(std::pow(math, 6) + std::pow(memory, 6), 1.0 / 6) + joins;
}

inline Choice choose(const SgemmArgs& args, int sms) {
  constexpr size_t MOST_SLICE_BYTES = 48 << 20;
  Choice best{};
  best.microseconds = INFINITY;
  const auto consider = [&](Choice choice) {
    choice.microseconds = estimate(args, choice);
    if (choice.slice_bytes() <= MOST_SLICE_BYTES && choice.microseconds < best.microseconds) best = choice;
  };
  Tilings::for_each([&](auto tiling) {
    // Sharing A within a pair of blocks pays only where A is most of what a block loads.
    for (int cluster = 1; cluster <= std::min(tiling.PARTS, sms); ++cluster) {
      const auto cut_into = [&](int slices) {
        return arrange(args, sms, tiling.BM, tiling.BN, tiling.TRANSPOSED, cluster, slices);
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
  return best;
}

}  // namespace k9
