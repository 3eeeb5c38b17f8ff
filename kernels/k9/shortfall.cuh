// Tensor cores round toward zero, so their sums come out short, and a program that multiplies again and again would
// drift. This estimates each output's shortfall from a sample of its row and of its column, and gives it back.
// docs/internals/k9.md has the causes, and benchmarks/k9_shortfall.py the model that gives the rates.
#pragma once

#include <cuda_bf16.h>

#include <algorithm>

#include "halves.cuh"
#include "problem.cuh"
#include "ptx.cuh"

namespace k9 {

// Ampere and Ada round after every 8 terms and keep one extra bit; Hopper rounds after 16 and keeps two.
inline ShortfallRates shortfall_rates(int major, int64_t k) {
  ShortfallRates rates = major == 8 ? ShortfallRates{3.0e-8f, 8.7e-8f, 2.6e-7f, 8.2e-8f, 3.1e-7f}
                                    : ShortfallRates{3.6e-8f, 5.3e-8f, 4.7e-8f, 5.6e-8f, 1.3e-7f};
  // The steps that a short K leaves empty are the same for rows and columns, and must count only once.
  if (const int64_t steps = ceil_div(k, BK / STEPS); 1 < steps && steps < STEPS)
    rates.later_steps *= (STEPS - 1.0f) / (steps - 1);
  rates.squares *= std::min<float>(k, BK) / BK;
  return rates;
}

// A TF32 step has half the terms.
__device__ inline ShortfallRates rates_in_tf32(const ShortfallRates& fp16) {
  return {fp16.first_step, fp16.later_steps, 0.3f * fp16.one_sign, 0.5f * fp16.per_binade, 0};
}

// Every other pair of the first values of a row or a column, in shared memory and starting as zeros. Every field is an
// integer sum or a union, so the order of threads is nothing to the result.
struct Sample {
  static constexpr float MAGNITUDE_UNITS = 32;
  // The marks. PLACES are the ten binary places below the peak's, and STEP_MARKS has four bits for a chunk.
  static constexpr unsigned PLACES = 0x3ff, HAS_LOW_HALF = 1 << 10, HAS_24_BITS = 1 << 11, STEP_MARKS = 12;

  unsigned counts;      // of values that are not zero and, 16 bits up, of negative ones
  unsigned magnitudes;  // of the high halves
  unsigned logs;        // their bits, which are about 1024·(log2 + 15)
  unsigned marks;
  unsigned signs;  // of all the first 32 values

  __device__ void absorb_atomically(const Sample& other) {
    atomicAdd(&counts, other.counts), atomicAdd(&magnitudes, other.magnitudes), atomicAdd(&logs, other.logs);
    atomicOr(&marks, other.marks);
    if (other.signs != 0) atomicOr(&signs, other.signs);
  }

  __device__ Sample of_whole_warp() const {
    const auto sum = [](unsigned own) { return __reduce_add_sync(ALL_LANES, own); };
    const auto any = [](unsigned own) { return __reduce_or_sync(ALL_LANES, own); };
    return {sum(counts), sum(magnitudes), sum(logs), any(marks), any(signs)};
  }

  // Zero where the signs say too little, or the values may be integers. Less two bits, it is two finite BF16 numbers.
  __device__ uint32_t signature() const {
    return marks & HAS_LOW_HALF && unsigned(__popc(signs) - 4) <= 24 ? signs & 0xbfffbfff : 0;
  }
};

// One thread's share of a Sample, of at most 32 pairs.
struct Sampler {
  static constexpr uint32_t MAGNITUDES = 0x7fff7fff;
  __half2 nonzeros{}, negatives{}, magnitudes{};  // the last in 32nds
  unsigned logs = 0, places = 0, lows = 0, last_places = 0, steps = 0, signs = 0;

  // Of two pairs of halves in one step, the second only counts for the marks.
  __device__ void add(int step, uint32_t high, uint32_t low, uint32_t other_high, uint32_t other_low) {
    const auto both = __float2half2_rn;
    const __half2 magnitude = halves_of(high & MAGNITUDES);
    nonzeros += __hne2(magnitude, {});
    negatives += __hlt2(halves_of(high), {});
    magnitudes = __hfma2(magnitude, both(1.0f / 32), magnitudes);
    logs = __dp2a_lo(bits_of(magnitude), 0x0101u, logs);
    // Adding a power of two above all values lines up their digits.
    places |= bits_of(__hfma2(magnitude, both(1.0f / 32), both(1024)));
    last_places |= bits_of(__hadd2(__hmin2(__habs2(halves_of(low)), both(2)), both(2)));
    lows |= low | other_low;
    if ((high | other_high) & MAGNITUDES) steps |= 1 << step;
  }

  // `pair` counts from the first of the chunk.
  __device__ void add_signs(int pair, uint32_t high) { signs |= pair < 16 ? (high & ~MAGNITUDES) >> pair : 0; }

  __device__ Sample sample(unsigned chunk = 0) const {
    const auto total = [](__half2 pair) { return __low2float(pair) + __high2float(pair); };
    return {unsigned(fmaf(total(negatives), 1 << 16, total(nonzeros))),
            unsigned(total(magnitudes) * (32 * Sample::MAGNITUDE_UNITS)), logs,
            (places | places >> 16) & Sample::PLACES | (lows & MAGNITUDES ? Sample::HAS_LOW_HALF : 0) |
                (last_places & 0x10001 ? Sample::HAS_24_BITS : 0) | steps << Sample::STEP_MARKS + chunk % 4 * STEPS,
            signs};
  }
};

// What a sample says. An output's shortfall is a sum of products of its row's traits and its column's.
struct Traits {
  float rounds;       // 0 for a lone short value, as in a permutation
  float later_steps;  // that round a term again: 0 for a diagonal, 1 for dense values
  float one_sign;     // 1 for dense values of one sign, whose small terms are all cut the same way
  float spread;       // binades from the geometric mean up to the mean, since smaller terms lose more
  float whole;        // 1 if they may be integers of up to 23 bits, times a power of two
  float short_whole;  // and have no low halves

  __device__ explicit Traits(const Sample& sample) {
    constexpr float MOST_SPREAD = 2.5f;
    const float count = int(sample.counts & 0xffff), balance = count - 2 * float(sample.counts >> 16);
    const float per_value = ptx::reciprocal(fmaxf(count, 1));
    const unsigned s = sample.marks >> Sample::STEP_MARKS;
    const float per_step = ptx::reciprocal(max(__popc(s), 1));
    const int step_pairs = __popc(s & s >> 1 & 0x7777) + __popc(s & s >> 2 & 0x3333) + __popc(s & s >> 3 & 0x1111);
    // A step that holds values has at least one, though it may not be among those counted.
    const float density = fmaxf(__saturatef(count * per_step * (2.0f * STEPS / BK)), float(STEPS) / BK),
                root = ptx::root(density);

    // Products with integers of a few bits are short, and mostly fit.
    const bool has_low_half = sample.marks & Sample::HAS_LOW_HALF;
    const float digits = has_low_half ? 1 : __saturatef(0.25f * __popc(sample.marks & 0xf));
    const float later = step_pairs * per_step * (2.0f / (STEPS - 1)) * digits;
    rounds = (s & s - 1) == 0 && count <= 1 && !has_low_half ? 0 : 1;
    later_steps = later * __saturatef(1.5f * root);
    // The square of the mean sign, less what chance alone would make of it.
    one_sign = later * density * root * (balance * balance - count) * per_value * ptx::reciprocal(fmaxf(count - 1, 1));
    const float log_of_mean = ptx::log2(sample.magnitudes * per_value * (1 / Sample::MAGNITUDE_UNITS));
    spread = fminf(fmaxf(log_of_mean + 15 - sample.logs * per_value * (1.0f / 1024), 0), MOST_SPREAD);
    whole = sample.marks & Sample::HAS_24_BITS ? 0 : 1;
    short_whole = has_low_half ? 0 : whole;
  }

  __device__ static uint32_t pair(float first, float second) {
    const __nv_bfloat162 both = __floats2bfloat162_rn(first, second);
    return reinterpret_cast<const uint32_t&>(both);
  }

  __device__ RowTraits of_row(uint32_t signature) const {
    return {{pair(rounds, later_steps), pair(one_sign, one_sign * spread), pair(whole, short_whole), signature}};
  }

  // What each of those is multiplied by. A product of integers may be exact, so there the rest is outweighed.
  __device__ RowTraits of_column(const ShortfallRates& rates) const {
    constexpr float VETO = -0x1p-18f;
    return {{pair(rates.first_step * rounds, rates.later_steps * later_steps),
             pair(one_sign * fmaf(spread, rates.per_binade, rates.one_sign), one_sign * rates.per_binade),
             pair(VETO * short_whole, VETO * whole), 0}};
  }
};

// What a warp notes about each of its columns during a job, in shared memory.
struct ColumnNotes {
  Sample sample;
  ColumnClues clues;
  float risk;
};

// One instruction of the tensor cores sums those products for a square of outputs in every lane.
struct GiveBack {
  uint32_t columns[2];

  // Even lanes work out the first column's traits, and odd ones the second's.
  __device__ GiveBack(const ShortfallRates& rates, const ColumnNotes* notes) {
    __syncwarp();
    const bool odd = thread_index() & 1, upper = thread_index() & 2;
    const RowTraits traits = Traits(notes[Outputs::column_in_tile() + odd].sample).of_column(rates);
    const uint32_t for_even = upper ? traits.pairs[2] : traits.pairs[0],
                   for_odd = upper ? traits.pairs[3] : traits.pairs[1];
    const uint32_t theirs = __shfl_xor_sync(ALL_LANES, odd ? for_even : for_odd, 1);
    columns[0] = odd ? theirs : for_even, columns[1] = odd ? for_odd : theirs;
  }

  // A lane's word of the eight rows from that record on. The next eight's lies 32 words further.
  __device__ static const uint32_t* traits_from(const Problem& p, int64_t record) {
    return p.split.traits[record].pairs + thread_index() % 32;
  }

  // The shortfall is about one unit in the last place, and would always round the same way. So 2^-8 of the sum is taken
  // off and put back, and the first rounding dithers the second. With no shortfall, that returns the sum exactly.
  __device__ void to_square(float* sums, uint32_t rows) const {
    constexpr float DITHER = 0x1p-8f;
    float shares[4] = {DITHER, DITHER, DITHER, DITHER};
    ptx::mma_bf16(shares, columns, rows);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = fmaf(sums[i], fmaxf(shares[i], DITHER), __fmul_rn(sums[i], 1 - DITHER));
  }
};

// A sum of squares has terms of one sign, which no trait of one factor shows. It is looked for on the diagonal of a
// square C, where the row and the column then begin with the same signs.
template <class T>
__device__ inline void give_back_to_squares(const Problem& p, const Job& job, const ColumnNotes* notes,
                                            typename T::Sums& sums) {
  const int column = job.outputs().column, down = column - job.row;
  const bool crosses = p.m == p.n && unsigned(down) < T::BM;
  // A short call would wait longer for the code after a jump than this takes.
  if (T::BM > 64 && !__any_sync(ALL_LANES, crosses)) return;
  const RowTraits* const rows = p.split.traits + p.split.first_record(job) + column;
  float shares[2];
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    const uint32_t of_row = __float_as_uint(ptx::load_if(crosses, reinterpret_cast<const float*>(rows[c].pairs + 3)));
    const bool same = (of_row != 0) & (of_row == notes[Outputs::column_in_tile() + c].sample.signature());
    shares[c] = same ? p.shortfall.squares : 0;
  }
  const int own_square = thread_index() % 4 == down % 8 / 2 ? down / 8 : -1;
#pragma unroll
  for (int i = 0; i < T::BM / 8; ++i) {
    for (int c = 0; c < 2; ++c) {
      float& sum = sums[i / (T::PART / 8)][i % (T::PART / 8) * 4 + sum_index(c, c)];
      ptx::replace_if_equal(sum, fmaf(sum, shares[c], sum), own_square, i);
    }
  }
}

}  // namespace k9
