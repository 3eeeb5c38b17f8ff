// Which tile, and how much to split: every candidate's time is estimated in SM cycles, and the shortest wins.
// The constants are fitted to timings on Hopper.
#pragma once

#include <algorithm>
#include <cmath>

#include "pipeline.cuh"
#include "plan_cache.cuh"

namespace {

struct Choice {
  SgemmStatus (*run)(const SgemmArgs&, SgemmPlan&, const Card&, const Schedule&);
  Schedule schedule;
  double cycles;
};

// A tile, and the share of the FMA peak that it reaches when K is long, in thousandths.
template <class T, int EFFICIENCY>
struct Candidate : T {
  static Choice best(const SgemmArgs& args, const Card& card) {
    if (!runs_on(card)) return {nullptr, {}, HUGE_VAL};
    const int down = ceil_div(args.m, T::BM), across = ceil_div(args.n, T::BN), tiles = args.batch * down * across;
    const Schedule whole{down, across, tiles, int(ceil_div(args.k, T::BK)), card.sms, tiles};
    Choice choice{run_tiled<T>, whole, estimate(args, whole)};
    if (tiles % card.sms == 0) return choice;

    // Larger shares idle some SMs, but leave fewer pieces to join.
    Schedule split = whole;
    split.whole_tiles = tiles / card.sms * card.sms;
    const int even_share = ceil_div(int64_t(split.split_tiles()) * split.steps, card.sms);
    for (split.share = even_share; split.share < split.steps; split.share += ceil_div(split.share, 16)) {
      if (const double cycles = estimate(args, split); cycles < choice.cycles) choice = {run_tiled<T>, split, cycles};
    }
    return choice;
  }

  static double estimate(const SgemmArgs& args, const Schedule& schedule) {
    constexpr double FMAS_PER_CYCLE = 128, STEP = T::BM * T::BN * T::BK / FMAS_PER_CYCLE * 1000 / EFFICIENCY;
    constexpr double SUMS = CONSUMERS * T::TM * T::TN, SHARED_WRITE = 0.3 * SUMS;
    constexpr double DIRECT_WRITE = T::GROUPS == 1 ? 0.18 * SUMS : SHARED_WRITE;
    constexpr double JOIN_START = 2000, JOIN_PER_PIECE = 100, JOIN_BYTES_PER_SM_CYCLE = 9;

    const bool direct = args.beta == 0.0f && c_is_aligned(args);
    const int waves = ceil_div(schedule.whole_tiles, schedule.blocks);
    const double whole = waves * (schedule.steps * STEP + (direct ? DIRECT_WRITE : SHARED_WRITE));
    if (schedule.split_tiles() == 0) return whole;

    const bool shares_straddle = schedule.steps % schedule.share != 0 && schedule.split_tiles() > 1;
    const double tile_pieces = double(schedule.steps) / schedule.share + shares_straddle;
    const double bytes = tile_pieces * schedule.split_tiles() * sizeof(float) * T::BM * T::BN;
    const double join = JOIN_START + JOIN_PER_PIECE * tile_pieces + bytes / (JOIN_BYTES_PER_SM_CYCLE * schedule.blocks);
    return whole + schedule.share * STEP + (1 + shares_straddle) * DIRECT_WRITE + join;
  }

  static bool runs_on(const Card& card) {
    if (T::PORTABLE || !card.hopper) return T::PORTABLE;
    // Built for plain sm_90, the kernel of a tile that borrows registers is an empty shell, too small for its sums.
    cudaFuncAttributes kernel{};
    cudaFuncGetAttributes(&kernel, tiled<T>);
    return kernel.numRegs > T::TM * T::TN;
  }
};

// BM, BN, BK, TM, TN, stages, whether B is transposed. Those with BN = 256 need Hopper's registers or shared memory.
template <bool TRANS_B>
using Tile128x256 = Candidate<Tile<128, 256, 32, 16, 8, 3, TRANS_B>, 868>;
template <bool TRANS_B>
using Tile128x128 = Candidate<Tile<128, 128, 32, 8, 8, 3, TRANS_B>, 814>;
template <bool TRANS_B>
using Tile128x128Shallow = Candidate<Tile<128, 128, 16, 8, 8, 5, TRANS_B>, 797>;
template <bool TRANS_B>
using Tile128x64 = Candidate<Tile<128, 64, 32, 8, 8, 3, TRANS_B>, 760>;
template <bool TRANS_B>
using Tile64x128 = Candidate<Tile<64, 128, 32, 8, 8, 3, TRANS_B>, 785>;
template <bool TRANS_B>
using Tile48x128 = Candidate<Tile<48, 128, 32, 12, 8, 4, TRANS_B>, 755>;
template <bool TRANS_B>
using Tile32x256 = Candidate<Tile<32, 256, 32, 8, 8, 4, TRANS_B>, 780>;
template <bool TRANS_B>
using Tile32x128 = Candidate<Tile<32, 128, 32, 8, 8, 4, TRANS_B>, 715>;
template <bool TRANS_B>
using Tile16x256 = Candidate<Tile<16, 256, 32, 4, 8, 4, TRANS_B>, 700>;

template <class... Candidates>
SgemmStatus run_fastest_tile(const SgemmArgs& args, SgemmPlan& plan, const Card& card) {
  const Choice choice = remembered(args, card, [&] {
    return std::min({Candidates::best(args, card)...}, [](auto& a, auto& b) { return a.cycles < b.cycles; });
  });
  return choice.run(args, plan, card, choice.schedule);
}

}  // namespace
