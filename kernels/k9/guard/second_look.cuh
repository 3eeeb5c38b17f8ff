// Settles the outputs whose own magnitude does not show that they stand. Each lane tries the clues on one of them; the
// whole warp scans the terms of those that are left; and when that would take too long, the job takes the fallback.
//
// Branches here go through a vote even where all lanes agree. That proves to the compiler that the warp stays together,
// so the main loop can keep its state in uniform registers. Without it, the tallest tile spills.
#pragma once

#include "proofs.cuh"
#include "wide_formats.cuh"

namespace k9 {

// Numbers the set bits of all lanes' words, to share them out evenly, since a doubtful column leaves all of its own
// with four lanes.
struct SpreadBits {
  uint32_t word;
  int before, total;  // bits in the lanes below, and in all

  __device__ explicit SpreadBits(uint32_t own) : word(own) {
    int through = __popc(word);
    for (int step = 1; step < 32; step *= 2) {
      const int below = __shfl_up_sync(ALL_LANES, through, step);
      through += thread_index() % 32 >= step ? below : 0;
    }
    before = through - __popc(word);
    total = __reduce_add_sync(ALL_LANES, __popc(word));
  }

  // Which lane holds the bit with this number, and where.
  __device__ void find(int number, int& lane, int& bit) const {
    lane = bit = 0;
    for (int step = 16; step > 0; step /= 2) lane += __shfl_sync(ALL_LANES, before, lane + step) <= number ? step : 0;
    const uint32_t theirs = __shfl_sync(ALL_LANES, word, lane);
    number -= __shfl_sync(ALL_LANES, before, lane);
    for (int step = 16; step > 0; step /= 2) bit += __popc(theirs & (1u << bit + step) - 1) <= number ? step : 0;
  }
};

enum class Scanned { proven, recomputed, out_of_time };

// A long job first tries the span around `hint`, since large values come in crowds. `spans` is what is left to spend.
__device__ inline Scanned scan_terms(const Problem& p, const Job& job, const Terms& terms, int hint, Floors floors,
                                     float& spans, float& value) {
  const int begin = job.first_chunk * BK, end = min(job.end_chunk * BK, p.k);
  const int segment_begin = p.split.segments > 1 ? begin : 0, segment_end = p.split.segments > 1 ? end : p.k;
  Scan scan;
#pragma unroll 1
  for (int k = end - begin > 2 * Scan::SPAN ? begin - Scan::SPAN : begin; k < end; k += Scan::SPAN) {
    if (__all_sync(ALL_LANES, --spans < 0)) return Scanned::out_of_time;
    if (k == begin) scan = {};
    scan.add_span(p, terms, k < begin ? max(hint - Scan::SPAN / 2, segment_begin) : k, k < begin ? segment_end : end);
    const float sizes = warp_sum(scan.sizes);
    floors.lower(sizes, k < begin ? 0 : sizes);
    if (__all_sync(ALL_LANES, floors.reached())) return Scanned::proven;
  }
  value = warp_sum(scan.values);
  return Scanned::recomputed;
}

constexpr float WITNESSES_COST = 0.75f;  // in spans

struct Outcome {
  Verdict verdict;
  bool repaired;  // some sums were replaced
  bool costly;    // it stands, but TF32 would have been about as quick
};

template <class T>
__device__ inline Outcome second_look(const Problem& p, const Job& job, const Doubts& doubts, const ColumnRange& range,
                                      bool others_are_huge, const ColumnNotes* notes, typename T::Sums& sums) {
  const int lane = thread_index() % 32;
  const int64_t records = p.split.first_record(job);
  // Scans may take about as long as the job did. Half of that is earned doubt by doubt, so that a hopeless
  // job ends soon. FP64 is so slow that no time may be lost before it.
  const bool huge = exceeds_tf32<T>(p, job, others_are_huge ? INFINITY : fmaxf(range.peak[0], range.peak[1]));
  const Outcome fallback{huge ? NEEDS_FP64 : NEEDS_TF32};
  const int budget = huge ? 0 : (job.end_chunk - job.first_chunk) * T::BM / 400;
  const float per_doubt = __fdividef(0.5f * budget, __reduce_add_sync(ALL_LANES, doubts.count()));
  float spans = huge ? 0 : 3 + 0.5f * budget;
  bool repaired = false;
  __syncwarp();

#pragma unroll 1
  for (int word = 0; word < 2 * ceil_div(T::BM, 128); ++word) {
    const int c = word % 2;
    const SpreadBits doubted(doubts.word(c, word / 2));
    if (__any_sync(ALL_LANES, huge && doubted.total > 32)) return fallback;
#pragma unroll 1
    for (int first = 0; __any_sync(ALL_LANES, first < doubted.total); first += 32) {
      spans += per_doubt * min(doubted.total - first, 32);
      int owner, r;
      doubted.find(min(first + lane, doubted.total - 1), owner, r);
      r += word / 2 * 32;
      const int row = job.outputs().row(r, owner), in_tile = thread_index() / 32 * WARP_COLUMNS + owner / 4 * 2 + c;
      const float column_peak = __shfl_sync(ALL_LANES, c ? range.peak[1] : range.peak[0], owner);
      const float column_risk = __shfl_sync(ALL_LANES, c ? range.risk[1] : range.risk[0], owner);
      const RowRange of_row = p.split.ranges[records + row];
      const RowClues clues = p.split.clues[records + row];
      const Terms terms(p, job.product, row, job.column + in_tile, of_row.unit);
      const float at_peak = terms.size_at(p, clues.witnesses[0]);
      const ColumnClues& of_column = notes[in_tile].clues;
      Floors floors =
          tighter_floors(p, job, terms, of_row.risk, clues.tinies, column_peak, column_risk, of_column.tinies);
      // The term at the row's peak nearly always does, where terms merely cancel.
      floors.lower(at_peak, in_job(job, clues.witnesses[0]) ? at_peak : 0);
      if (__any_sync(ALL_LANES, !floors.reached())) {
        call_witnesses(p, job, terms, clues, int(of_column.witness) - 1, floors);
        spans -= huge ? 0 : WITNESSES_COST;
      }
      if (__all_sync(ALL_LANES, spans < 0)) return fallback;
      const bool open = first + lane < doubted.total && !floors.reached();

#pragma unroll 1
      for (uint32_t lanes = __ballot_sync(ALL_LANES, open); lanes != 0; lanes &= lanes - 1) {
        if (__all_sync(ALL_LANES, __popc(lanes) > spans)) return fallback;
        const auto theirs = [&](auto own) { return __shfl_sync(ALL_LANES, own, __ffs(lanes) - 1); };
        const Terms scanned(p, job.product, theirs(row), job.column + theirs(in_tile), theirs(of_row.unit));
        float value = 0;
        const Scanned result = scan_terms(p, job, scanned, theirs(clues.witnesses[1]),
                                          {theirs(floors.anywhere), theirs(floors.in_job)}, spans, value);
        if (result == Scanned::out_of_time) return fallback;
        if (result == Scanned::proven) continue;
        repaired = true;
        const int their_sum = theirs(sum_index(r, c)), index = lane == theirs(owner) ? their_sum : -1;
#pragma unroll
        for (int i = 0; i < T::BM / 2; ++i)
          ptx::replace_if_equal(sums[i / (T::PART / 2)][i % (T::PART / 2)], value, index, i);
      }
    }
  }
  return {STANDS, repaired, spans < 0.5f * budget};
}

}  // namespace k9
