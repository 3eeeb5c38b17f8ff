// The consumer warps: nothing but shared-memory loads and FMAs until a piece ends.
#pragma once

#include "epilogue.cuh"
#include "opaque.cuh"
#include "schedule.cuh"

namespace {

// The shared addresses of a thread's next operands.
template <class T>
struct Cursor {
  uint32_t a, b;

  // Where they lie within any stage.
  __device__ static Cursor start(const Seat<T>& seat) {
    const int k = seat.group * T::GROUP_K;
    return {pinned(4u * (k * T::A_LINE + T::row(seat.m, 0))),
            pinned(4u * (T::A_FLOATS + k * T::B_LINE + T::column(seat.n, 0)))};
  }

  __device__ Cursor in_stage(uint32_t stage) const { return {stage + a, stage + b}; }
  __device__ Cursor after(int lines) const { return {a + 4 * lines * T::A_LINE, b + 4 * lines * T::B_LINE}; }
};

// Volatile, so that ptxas keeps the loads in order. Left free, it shuffles the FMAs around them, and loses reuse.
__device__ inline void load_run(float* run, uint32_t from) {
  asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(run[0]), "=f"(run[1]), "=f"(run[2]), "=f"(run[3])
               : "r"(from));
}

// A thread's column of A and row of B for one step of K.
template <class T>
struct Operands {
  float a[T::TM], b[T::TN];

  // B comes first, since the first FMAs need all of it.
  __device__ void load(const Cursor<T>& from) {
#pragma unroll
    for (int j = 0; j < T::TN; j += 4) load_run(b + j, from.b + 4 * T::column(0, j));
#pragma unroll
    for (int i = 0; i < T::TM; i += 4) load_run(a + i, from.a + 4 * T::row(0, i));
  }

  // The register file delivers two operands a cycle, and an FMA takes three. In a zigzag, every FMA shares an operand
  // with the one before it, and takes that from the reuse cache.
  __device__ void multiply_into(float (&sums)[T::TM][T::TN]) const {
#pragma unroll
    for (int i = 0; i < T::TM; ++i) {
#pragma unroll
      for (int step = 0; step < T::TN; ++step) {
        const int j = i % 2 == 0 ? step : T::TN - 1 - step;
        sums[i][j] = fmaf(a[i], b[j], sums[i][j]);
      }
    }
  }
};

// Multiplies `stages` stages, always loading one line ahead, across their boundaries too. The last stage is still the
// consumers' own on return.
template <class T>
__device__ inline void accumulate(float (&sums)[T::TM][T::TN], int stages, Ring<T>& ring, const Cursor<T>& start) {
  // A stage's last two lines stand outside the loop. Unrolling all of a deep stage would overflow the instruction
  // cache.
  constexpr int LOOP_LINES = T::GROUP_K - 2, UNROLL = LOOP_LINES > 14 ? 10 : LOOP_LINES;
  static_assert(LOOP_LINES % UNROLL == 0 && UNROLL % 2 == 0);

  Operands<T> operands[2];
  ring.await_filled();
  Cursor<T> cursor = start.in_stage(ring.stage);
  operands[0].load(cursor);
#pragma unroll 1
  do {
    const uint32_t end = cursor.after(LOOP_LINES).a;
#pragma unroll 1
    do {
#pragma unroll
      for (int k = 0; k < UNROLL; ++k) {
        operands[(k + 1) % 2].load(cursor.after(k + 1));
        operands[k % 2].multiply_into(sums);
      }
      cursor = cursor.after(UNROLL);
    } while (UNROLL < LOOP_LINES && cursor.a != end);
    operands[1].load(cursor.after(1));
    operands[0].multiply_into(sums);
    if (--stages > 0) {
      ring.emptied().arrive();
      ring.advance();
      ring.await_filled();
    }
    cursor = start.in_stage(ring.stage);
    operands[0].load(cursor);
    operands[1].multiply_into(sums);
  } while (stages > 0);
}

template <class T>
__device__ inline void consume(const SgemmArgs& args, const Schedule& schedule, Ring<T> ring, bool c_is_aligned) {
  const Seat<T> seat;
  const Cursor<T> start = Cursor<T>::start(seat);
  Pieces<T> pieces(schedule);
  for (Piece piece; pieces.next(piece);) {
    float sums[T::TM][T::TN] = {};
    accumulate(sums, piece.steps, ring, start);

    const bool whole = piece.slot == Piece::WHOLE;
    const int rows = min(args.m - piece.row, int64_t(T::BM)), columns = min(args.n - piece.column, int64_t(T::BN));
    float* const slot = static_cast<float*>(args.workspace) + piece.slot * (T::BM * T::BN);
    float* const window = args.c + piece.product * args.stride_c + piece.row * args.ldc + piece.column;
    const float* const bias = args.bias ? args.bias + piece.column : nullptr;
    const Destination to = whole ? Destination{window, args.ldc, rows, columns, args.alpha, args.beta, bias}
                                 : Destination{slot, T::BN, rows, columns, 1.0f, 0.0f, nullptr};
    if (T::GROUPS == 1 && (!whole || (c_is_aligned && args.beta == 0.0f))) {
      ring.emptied().arrive();
      write_directly(sums, to, seat);
    } else {
      write_through_shared(sums, to, static_cast<float*>(__cvta_shared_to_generic(ring.stage)), seat);
      ring.emptied().arrive();
    }
    ring.advance();
  }
}

}  // namespace
