// The producer warps: they fill the ring of stages, and hide the operands' layout, edges and alignment from the
// consumers. A's layout and both alignments are branches, so that they need no kernels of their own.
#pragma once

#include <type_traits>

#include "copies.cuh"
#include "factor.cuh"
#include "schedule.cuh"
#include "tile.cuh"

namespace {

template <Edges EDGES>
using Testing = std::integral_constant<Edges, EDGES>;

enum class Stored { along_k, across_k, either };

// One thread's walk along K through A or B, whose lines begin OFFSET floats into a stage.
template <int SIDE, int LINE, int BK, int OFFSET, Stored STORED>
class Feed {
 public:
  __device__ Feed(const Factor& factor, int thread)
      : factor_(factor),
        index_(along_k() ? thread / 8 : thread % 32 * (factor.aligned ? 4 : 1)),
        k_(along_k() ? thread % 8 : thread / 32),
        to_(pinned(4 * (OFFSET + k_ * LINE + index_))) {}

  // Returns whether the tile lies wholly inside.
  __device__ bool start(int product, int64_t index, int64_t k) {
    const int count = min(factor_.side - index, int64_t(SIDE));
    from_ = factor_.at(product, index + index_, k + k_);
    count_ = count - index_;
    return count == SIDE;
  }

  template <Edges EDGES>
  __device__ void fill(uint32_t stage, int depth) {
    const auto share = [&](int64_t ld) { return Share{stage + to_, from_, ld, count_, depth - k_}; };
    if (along_k()) {
      if constexpr (STORED != Stored::across_k)
        copy_turning<PRODUCERS, SIDE, LINE, BK, EDGES>(share(factor_.side_step));
    } else if (factor_.aligned) {
      copy_lines<PRODUCERS, SIDE, LINE, BK, EDGES, 4>(share(factor_.k_step));
    } else {
      copy_lines<PRODUCERS, SIDE, LINE, BK, EDGES, 1>(share(factor_.k_step));
    }
    from_ += BK * factor_.k_step;
  }

 private:
  __device__ bool along_k() const { return STORED == Stored::either ? factor_.along_k : STORED == Stored::along_k; }

  const Factor& factor_;
  const int index_, k_;
  const uint32_t to_;
  const float* from_;
  int count_;
};

template <class T>
__device__ inline void produce(const Factor& a, const Factor& b, int64_t depth, const Schedule& schedule, Ring<T> ring,
                               int thread) {
  Feed<T::BM, T::A_LINE, T::BK, 0, Stored::either> a_feed(a, thread);
  Feed<T::BN, T::B_LINE, T::BK, T::A_FLOATS, T::TURNS_B ? Stored::along_k : Stored::across_k> b_feed(b, thread);
  Pieces<T> pieces(schedule);
  for (Piece piece; pieces.next(piece);) {
    const int64_t k = int64_t(piece.first_step) * T::BK;
    const bool all_rows = a_feed.start(piece.product, piece.row, k);
    const bool all_columns = b_feed.start(piece.product, piece.column, k);
    const int last_depth = min(depth - k - int64_t(piece.steps - 1) * T::BK, int64_t(T::BK));

    int left = piece.steps;
    const auto fill_stage = [&](auto edges) {
      ring.await_emptied();
      a_feed.template fill<edges.value>(ring.stage, last_depth);
      b_feed.template fill<edges.value>(ring.stage, last_depth);
      ring.filled().arrive_after_copies();
      ring.advance();
      --left;
    };
    const int ragged = last_depth < T::BK;  // stages that reach past K: 0 or 1
    if (all_rows && all_columns) {
#pragma unroll 1
      while (left > ragged) fill_stage(Testing<Edges::none>{});
    } else {
#pragma unroll 1
      while (left > ragged) fill_stage(Testing<Edges::sides>{});
    }
    if (ragged) fill_stage(Testing<Edges::all>{});
  }
  async_copy::wait_all();
}

}  // namespace
