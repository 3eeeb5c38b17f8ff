// Lays out the workspace and starts the two kernels.
#pragma once

#include <utility>

#include "card.cuh"
#include "heuristics.cuh"
#include "product.cuh"
#include "split_strips.cuh"

namespace k9 {

// Byte offsets. A's halves come first.
struct Workspace {
  size_t row_ranges, row_clues, verdicts, slice_sums, slices_done, bytes;

  explicit Workspace(const Choice& choice) {
    const Schedule& s = choice.schedule;
    const size_t records = choice.side.a_products * s.tiles_down * choice.bm;
    const auto after = [](size_t start, size_t bytes) { return start + ceil_div(bytes, 256) * 256; };
    row_ranges = after(0, sizeof(float) * choice.side.a_products * choice.side.m * s.chunks * BK);
    row_clues = after(row_ranges, sizeof(RowRange) * records);
    verdicts = after(row_clues, sizeof(RowClues) * records);
    slice_sums = after(verdicts, sizeof(Verdicts) * s.jobs() * s.cluster);
    slices_done = after(slice_sums, choice.slice_bytes());
    bytes = after(slices_done, sizeof(int) * choice.counters());
  }
};

template <class Value>
inline Matrices<Value> matrices_of(Value* data, int64_t stride, int64_t ld, bool transposed) {
  const Matrices<Value> stored{data, stride, ld, 1};
  return transposed ? stored.transposed() : stored;
}

// The products of one turn. `count` is how many they are.
inline Problem problem_of(const SgemmArgs& args, const Choice& choice, int turn, int count) {
  const Orientation& side = choice.side;
  const int64_t apart = count > 1 ? side.turns : 0;
  Problem p{int(side.m), int(side.n), int(args.k), choice.schedule.tiles_down * choice.bm};
  p.a = matrices_of(args.a + turn * args.stride_a, apart * args.stride_a, args.lda, args.trans_a);
  p.b = matrices_of(args.b + turn * args.stride_b, apart * args.stride_b, args.ldb, args.trans_b);
  p.c = matrices_of(args.c + turn * args.stride_c, apart * args.stride_c, args.ldc, side.transposed);
  if (side.transposed) p.a = std::exchange(p.b, p.a.transposed()).transposed();
  p.a_products = p.a.product_step ? count : 1;
  p.alpha = args.alpha, p.beta = args.beta, p.bias = args.bias;
  p.transposed = side.transposed, p.a_along_k = side.a_along_k, p.b_along_k = side.b_along_k;
  p.b_aligned = tma::can_address(p.b.data, line_step(p));
  p.c_in_pairs = reinterpret_cast<uintptr_t>(p.c.data) % 8 == 0 && (args.ldc | args.n | p.c.product_step) % 2 == 0;
  p.plain_c = p.c_in_pairs && !p.transposed && p.beta == 0;
  p.safe_peak = 0x1p125f / args.k;                       // a scaled sum is below 2·K times the peak
  p.loss_units = args.k <= 1 << 24 ? 0x1p32f : 0x1p27f;  // K times UNDERFLOW_ERROR stays under 2^32 of them

  const Workspace offsets(choice);
  char* const workspace = static_cast<char*>(args.workspace);
  p.a_halves = reinterpret_cast<uint32_t*>(workspace);
  p.row_ranges = reinterpret_cast<RowRange*>(workspace + offsets.row_ranges);
  p.row_clues = reinterpret_cast<RowClues*>(workspace + offsets.row_clues);
  p.verdicts = reinterpret_cast<Verdicts*>(workspace + offsets.verdicts);
  p.slice_sums = reinterpret_cast<float4*>(workspace + offsets.slice_sums);
  p.slices_done = reinterpret_cast<int*>(workspace + offsets.slices_done);
  return p;
}

template <class T>
static cudaError_t launch_turn(const SgemmArgs& args, const Card& card, const Choice& choice, int turn) {
  const int count = ceil_div(args.batch - turn, choice.side.turns);
  const Problem p = problem_of(args, choice, turn, count);
  Schedule schedule = choice.schedule;
  if (count < choice.side.products) {
    // A later turn can be one product short. It cuts no more tiles than the workspace was laid out for.
    const int tiles = count * schedule.tiles_down * schedule.tiles_across;
    schedule.cut_tiles = std::min(schedule.cut_tiles, tiles);
    schedule.whole_tiles = tiles - schedule.cut_tiles;
  }
  Maps maps{};
  if (const cudaError_t error = describe_loads<T>(maps, p, count)) return error;
  if (const cudaError_t error = allow_shared<split_product<T>>(card, sizeof(Shared<T>))) return error;
  const auto split = p.a_along_k ? launch_split_rows : launch_split_strips;
  if (const cudaError_t error = split(p, choice.counters(), args.stream)) return error;
  // The product starts, and fetches its first chunks of B, while A is still being split.
  const dependent::Shape shape{choice.blocks, T::THREADS, sizeof(Shared<T>), unsigned(schedule.cluster)};
  return dependent::launch(split_product<T>, shape, args.stream, true, maps, p, schedule);
}

static SgemmStatus run(const SgemmArgs& args, SgemmPlan& plan, const Card& card, const Choice& choice) {
  const bool transposed = choice.side.transposed;
  plan.workspace_bytes = Workspace(choice).bytes;
  plan.microseconds = choice.microseconds;
  plan.name_path(choice.schedule.cut_tiles > 0 ? "%dx%d tiles%s%s, last wave in %d slices" : "%dx%d tiles%s%s",
                 transposed ? choice.bn : choice.bm, transposed ? choice.bm : choice.bn,
                 choice.schedule.cluster == 2 ? " in pairs" : "", transposed ? ", transposed" : "",
                 choice.schedule.slices);
  if (args.plan_only) return SgemmStatus::ok;
  if (plan.lacks_workspace(args)) return SgemmStatus::failed;

  cudaError_t error = cudaSuccess;
  Tilings::for_each([&](auto tiling) {
    if (tiling.BM != choice.bm || tiling.BN != choice.bn) return;
    for (int turn = 0; turn < choice.side.turns && error == cudaSuccess; ++turn) {
      error = launch_turn<decltype(tiling)>(args, card, choice, turn);
    }
  });
  return plan.launched(error);
}

}  // namespace k9
