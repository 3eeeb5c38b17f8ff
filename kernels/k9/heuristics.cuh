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

inline double estimate(const SgemmArgs& args, const Choice& choice) {
  const Schedule& s = choice.schedule;
  const double a_bytes = 4.0 * (choice.transposed ? args.n : args.m) * args.k;
  const double b_bytes = 4.0 * (choice.transposed ? args.m : args.n) * args.k, c_bytes = 4.0 * args.m * args.n;
  const int wave = choice.blocks / s.cluster;
  const double chunk = 0.55 + 0.0065 * choice.bm, tile = 1 + 0.014 * choice.bm;
  const double join = 1 + (1 + s.slices) * 0.006 * choice.bm;
  const double math = ceil_div(s.whole_tiles, wave) * (s.chunks * chunk + tile) +
                      ceil_div(s.cut_tiles * s.slices, wave) * (ceil_div(s.chunks, s.slices) * chunk + tile + join);
  return 7 + a_bytes * (choice.transposed ? 8 : 2) / 3e6 +
         std::max(math, (a_bytes + b_bytes + c_bytes) / 3e6 + 0.1 * math);
}

inline Choice choose(const SgemmArgs& args, int sms) {
  constexpr int MOST_SLICES = 64;
  constexpr size_t MOST_SLICE_BYTES = 48 << 20;
  Choice best{};
  best.microseconds = INFINITY;
  Tilings::for_each([&](auto tiling) {
    const int most_slices = std::min<int64_t>(MOST_SLICES, ceil_div(args.k, BK));
    for (int slices = 1; slices <= most_slices; ++slices) {
      Choice choice = arrange(args, sms, tiling.BM, tiling.BN, tiling.TRANSPOSED, 1, slices);
      if (choice.slice_bytes() > MOST_SLICE_BYTES) break;
      choice.microseconds = estimate(args, choice);
      if (choice.microseconds < best.microseconds) best = choice;
    }
  });
  return best;
}

}  // namespace k9
