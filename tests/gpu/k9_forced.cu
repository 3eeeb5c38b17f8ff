// k9 with the choice that K9_CHOICE names, as "BM BN transposed cluster slices SMs", so that small problems reach every
// path. With few SMs a block takes several jobs.
#include <cstdlib>

#include "k9/launch.cuh"

SGEMM_LAUNCHER_WITH(SGEMM_ALL_FEATURES, args, plan) {
  const Card card(args);
  const char* const named = getenv("K9_CHOICE");
  int bm, bn, transposed, cluster, slices, sms;
  if (!named || sscanf(named, "%d %d %d %d %d %d", &bm, &bn, &transposed, &cluster, &slices, &sms) != 6) {
    return k9::run(args, plan, card, k9::choose(args, card.sms));
  }
  slices = std::min<int64_t>(slices, ceil_div(args.k, k9::BK));
  return k9::run(args, plan, card, k9::arrange(args, {args, transposed != 0}, sms, bm, bn, cluster, slices));
}
