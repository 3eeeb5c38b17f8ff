// k7: plain FP32 FMAs, tuned. Most problems take the tiled pipeline (k7/pipeline.cuh), where some warps copy and the
// others multiply. Two kinds of problem are bound by memory and have kernels of their own: short K, and very few
// columns. docs/kernels-ffma.md has the reasons.
#include "k7/choose_tile.cuh"
#include "k7/narrow_n.cuh"
#include "k7/short_k.cuh"

SGEMM_LAUNCHER(args, plan) {
  plan.has_portable_path = true;
  plan.loads_per_fma = Tile128x256::LOADS_PER_FMA;
  const Card card(args);

  if (takes_short_k(args)) return run_short_k(args, plan, card);
  // TN, sets of rows in a warp, threads, blocks on an SM.
  if (args.n <= 4) return run_narrow_n<Narrow<4, 1, 128, 6>>(args, plan, card);
  if (args.n <= 16) return run_narrow_n<Narrow<16, 2, 256, 2>>(args, plan, card);
  return run_fastest_tile<Tile128x256, Tile128x128, Tile128x128Shallow, Tile128x64, Tile64x128, Tile32x128>(args, plan,
                                                                                                            card);
}
