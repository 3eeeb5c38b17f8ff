// Turns the caller's problem into the kernels', and starts them.
#pragma once

#include <utility>

#include "heuristics.cuh"
#include "sm80/main_loop.cuh"
#include "sm90/main_loop.cuh"
#include "split_a.cuh"

namespace k9 {

template <class Value>
inline Matrices<Value> matrices_of(Value* data, int64_t stride, int64_t ld, bool transposed) {
  const Matrices<Value> stored{data, stride, ld, 1};
  return transposed ? stored.transposed() : stored;
}

// The products of one pass. `count` is how many they are.
inline Problem problem_of(const SgemmArgs& args, const Card& card, const Choice& choice, int pass, int count) {
  const Orientation& side = choice.side;
  const int64_t apart = count > 1 ? side.passes : 0;
  auto a = matrices_of(args.a + pass * args.stride_a, apart * args.stride_a, args.lda, args.trans_a);
  auto b = matrices_of(args.b + pass * args.stride_b, apart * args.stride_b, args.ldb, args.trans_b);
  const auto c = matrices_of(args.c + pass * args.stride_c, apart * args.stride_c, args.ldc, side.transposed);
  if (side.transposed) a = std::exchange(b, a.transposed()).transposed();

  // TMA clips a line at any length, but cp.async takes or leaves 16 bytes.
  const int64_t line = choice.loop == Loop::sm90 ? 0 : side.b_along_k ? args.k : side.n;
  const bool b_aligned =
      rows_are_aligned(b.data, line, side.transposed ? args.lda : args.ldb) && b.product_step % 4 == 0;
  const bool in_pairs = reinterpret_cast<uintptr_t>(c.data) % 8 == 0 && (args.ldc | args.n | c.product_step) % 2 == 0;

  const Workspace offsets(choice);
  char* const workspace = static_cast<char*>(args.workspace);
  Problem p{int(side.m), int(side.n), int(args.k), {a, side.a_along_k}, {b, side.b_along_k, b_aligned}};
  const bool plain = in_pairs && !side.transposed && args.beta == 0;
  p.c = {c, args.alpha, args.beta, args.bias, side.transposed, in_pairs, plain, 7 * c.row_step};
  p.split.halves = reinterpret_cast<uint32_t*>(workspace);
  p.split.ranges = reinterpret_cast<RowRange*>(workspace + offsets.ranges);
  p.split.traits = reinterpret_cast<RowTraits*>(workspace + offsets.traits);
  p.split.clues = reinterpret_cast<RowClues*>(workspace + offsets.clues);
  p.split.products = a.product_step ? count : 1;
  p.split.segments = choice.schedule.segments();
  p.split.padded_m = choice.schedule.tiles_down * choice.bm;
  p.split.loss_units = args.k <= 1 << 24 ? 0x1p32f : 0x1p27f;  // K times UNDERFLOW_ERROR stays under 2^32 of them
  p.slices = {reinterpret_cast<float4*>(workspace + offsets.slice_sums),
              reinterpret_cast<int*>(workspace + offsets.slices_done), choice.counters()};
  p.verdicts = reinterpret_cast<Verdicts*>(workspace + offsets.verdicts);
  p.shortfall = shortfall_rates(card.major, args.k);
  p.safe_peak = 0x1p125f / args.k;  // a scaled sum is below 2·K times the peak
  return p;
}

template <class T>
static cudaError_t launch_pass(const SgemmArgs& args, const Card& card, const Choice& choice, int pass) {
  constexpr bool HOPPER = T::LOOP == Loop::sm90;
  const int count = ceil_div(args.batch - pass, choice.side.passes);
  const Problem p = problem_of(args, card, choice, pass, count);
  Schedule schedule = choice.schedule;
  if (count < choice.side.products) {
    // A later pass can be one product short. It cuts no more tiles than the workspace was laid out for.
    const int tiles = count * schedule.tiles_down * schedule.tiles_across;
    schedule.cut_tiles = std::min(schedule.cut_tiles, tiles);
    schedule.whole_tiles = tiles - schedule.cut_tiles;
  }
  const auto split_a = [&] {
    return p.a.along_k ? launch_split_rows(p, args.stream) : launch_split_strips(p, HOPPER, args.stream);
  };
  cudaError_t error;
  if constexpr (HOPPER) {
    error = sm90::launch<T>(p, schedule, count, choice.blocks, args.stream, split_a);
  } else {
    error = sm80::launch<T>(p, schedule, choice.blocks, args.stream, split_a);
  }
  if (error != cudaSuccess || !schedule.joined_apart) return error;
  const dim3 grid(T::BM / 8, schedule.cut_tiles * schedule.cluster);
  const dim3 block(T::MATH_THREADS, std::min(ceil_div(schedule.slices, JOINED_AT_ONCE), MOST_JOINERS<T>));
  return dependent::launch(join_slices<T>, {grid, block}, args.stream, HOPPER, p, schedule);
}

static SgemmStatus run(const SgemmArgs& args, SgemmPlan& plan, const Card& card, const Choice& choice) {
  fill_in(plan, choice);
  if (args.plan_only) return SgemmStatus::ok;
  if (plan.lacks_workspace(args)) return SgemmStatus::failed;

  cudaError_t error = cudaSuccess;
  Tilings::for_each([&](auto tiling) {
    if (tiling.LOOP != choice.loop || tiling.BM != choice.bm || tiling.BN != choice.bn) return;
    for (int pass = 0; pass < choice.side.passes && error == cudaSuccess; ++pass) {
      error = launch_pass<decltype(tiling)>(args, card, choice, pass);
    }
  });
  return plan.launched(error);
}

}  // namespace k9
