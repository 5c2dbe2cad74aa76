// The extended-range method for one chain, with tags in the lanes.
//
// The backward sweep finds every beta. The forward sweep then carries the marginals themselves, from each tag to the
// next by its conditional probabilities. Scores that need this method are steep, so few tags have a marginal to carry.
#pragma once

#include <bit>

#include "cpu/chain.h"
#include "cpu/extended_model.h"
#include "cpu/scaled_steps.h"

OPDOCK_KERNELS_BEGIN

/// A kVectors above 0 says how many vectors a row has.
template <class T, int kVectors = 0>
class ExtendedPass {
 public:
  struct Scratch {
    Scratch(int tags, int64_t steps, Arena& arena)
        : betas(ExtendedRows<T>::take(tags, steps, arena)),
          shifts(arena.take<T>(steps)),
          onward(ExtendedRows<T>::take(tags, 1, arena)),
          exps(ExtendedRows<T>::take(tags, lesser(steps, kStepsAtOnce) + 2, arena)),
          leaving(ExtendedRows<T>::take(tags, 1, arena)),
          marginals(arena.take<T>(2, onward.stride)) {}

    ExtendedRows<T> betas;
    T* shifts;                ///< The largest exponent of each step's onward weights. The beta before is without it.
    ExtendedRows<T> onward;   ///< The present step's exponentials times its beta.
    ExtendedRows<T> exps;     ///< Of a block of steps, without padding.
    ExtendedRows<T> leaving;  ///< The marginals of the step before, over its beta.
    T* marginals;             ///< Of two steps, which take turns.
  };

  HWY_NOINLINE static void run(const ExtendedModel<T>& model, int tags, Chain<T>& chain, MoveCounts counts,
                               Arena arena) {
    const ExtendedPass pass(model, tags, chain, arena);
    const Total total = pass.backward(chain);
    if (chain.passed_guard && chain.marginals) pass.forward(total, counts);
  }

 private:
  using V = Vec<T>;
  using Mask = hn::Mask<hn::ScalableTag<T>>;
  using Range = ExtendedRange<T>;
  static constexpr int kL = kLanes<T>;
  static constexpr int kTileVectors = 4;
  static constexpr int64_t kStepsAtOnce = 16;  // Their exponentials wait for nothing, so they are made together.

  /// The weight of all paths, without the shifts.
  struct Total {
    T mantissa;
    T exponent;
  };

  HWY_INLINE ExtendedPass(const ExtendedModel<T>& model, int tags, const Chain<T>& chain, Arena& arena)
      : weights_(model.weights),
        reversed_moves_(model.reversed_moves),
        tags_(tags),
        chain_(chain),
        weight_(chain.weight),
        scratch_(tags, chain.steps, arena) {}

  HWY_INLINE int row_size() const { return kVectors > 0 ? kVectors * kL : static_cast<int>(weights_.stride); }

  template <class Visit>
  HWY_INLINE void for_each_vector(const Visit& visit) const {
    const int size = row_size();
    HWY_UNROLL(2)
    for (int at = 0; at < size; at += kL) visit(at);
  }

  /// 2^(exponent - base), where `base_below_rounder` is base - kRounder; see rounder_for(). What is too small for T is
  /// 0.
  HWY_INLINE static V power_of_two(V exponent, V base_below_rounder) {
    const V zero = splat(rounder_for<T>(1 - std::numeric_limits<T>::max_exponent));
    return lanes::detail::two_to_rounded(hn::Max(exponent - base_below_rounder, zero));
  }

  // Of the block that has this step. Returns the lanes whose scores were all within the limit.
  HWY_INLINE Mask exponentiate_block(int64_t step) const {
    const int64_t first = step - step % kStepsAtOnce;
    const T* const scores = chain_.scores + first * tags_;
    const int64_t size = lesser(chain_.steps - first, kStepsAtOnce) * tags_;
    Mask within_limit = hn::FirstN(kTag<T>, kL);
    for (int64_t at = 0; at < size; at += kL) {
      const V some = load_up_to(scores + at, size - at, T{0});
      within_limit = hn::And(within_limit, some <= splat(Range::kMostScore));
      scratch_.exps.set(at, extended_exp<T>(some));
    }
    scratch_.exps.set(size, {splat(T{1}), splat(T{0})});
    return within_limit;
  }

  // Fills the scratch's onward weights, and returns their largest exponents. Past the last tag they take the next
  // step's exponentials, which do no harm, since beta has the least exponent there.
  HWY_INLINE V find_onward(int64_t step) const {
    const ExtendedRows<T> beta = scratch_.betas.row(step);
    V largest = splat(-kInfinity<T>);
    for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
      const Extended<T> exps = scratch_.exps.get(static_cast<uint64_t>(step) % kStepsAtOnce * tags_ + at);
      const V exponent = exps.exponent + beta.get(at).exponent;
      scratch_.onward.set(at, {exps.mantissa * beta.get(at).mantissa, exponent});
      largest = hn::Max(largest, exponent);
    });
    return largest;
  }

  HWY_INLINE Total backward(Chain<T>& chain) const {
    Mask sound = hn::FirstN(kTag<T>, kL);
    for (int at = 0; at < row_size(); at += kL)
      scratch_.betas.row(chain_.steps - 1).set(at, outside_moat(weights_.row(kEndRow).get(at), sound));
    double shifts = 0;
    for (int64_t step = chain_.steps - 1;; --step) {
      if (step + 1 == chain_.steps || (step + 1) % kStepsAtOnce == 0) sound = hn::And(sound, exponentiate_block(step));
      const V shift = hn::MaxOfLanes(kTag<T>, find_onward(step));
      sound = hn::And(sound, shift >= splat(Range::kLeastShift));
      shifts += scratch_.shifts[step] = hn::GetLane(shift);
      if (step == 0) break;
      const ExtendedRows<T> beta = scratch_.betas.row(step - 1);
      if constexpr (kVectors > 0) {
        find_beta<kVectors>(0, shift, beta, sound);
      } else {
        for (int first = 0; first < row_size(); first += kTileVectors * kL) {
          with_size<kTileVectors>((row_size() - first) / kL, [&](auto vectors) OPDOCK_INLINE_LAMBDA {
            find_beta<vectors()>(first, shift, beta, sound);
          });
        }
      }
    }
    const Total total = find_total();
    chain.log_partition = log_partition_from(0, shifts + total.exponent, total.mantissa);
    chain.passed_guard = hn::AllTrue(kTag<T>, sound) && total.exponent >= Range::kLeastShift;
    return total;
  }

  HWY_INLINE static Extended<T> outside_moat(Extended<T> number, Mask& sound) {
    sound = hn::And(sound, hn::Abs(number.exponent - splat(Range::kMoatCentre)) > splat(Range::kMoatReach));
    return number;
  }

  // Each tag's terms are scaled by the largest exponent among them, which a first pass finds.
  template <int kCount>
  HWY_INLINE void find_beta(int first, V shift, const ExtendedRows<T>& beta, Mask& sound) const {
    const ExtendedRows<T> onward = scratch_.onward;
    const auto exponent_of = [&](int64_t to, int vector) OPDOCK_INLINE_LAMBDA {
      return splat(onward.exponents[to]) + load(reversed_moves_.exponents + to * row_size() + first + vector * kL);
    };
    V largest[kCount];
    V sums[kCount];
    HWY_UNROLL(4)
    for (int vector = 0; vector < kCount; ++vector) largest[vector] = exponent_of(0, vector);
    for (int64_t to = 1; to < tags_; ++to) {
      HWY_UNROLL(4)
      for (int vector = 0; vector < kCount; ++vector)
        largest[vector] = hn::Max(largest[vector], exponent_of(to, vector));
    }
    HWY_UNROLL(4)
    for (int vector = 0; vector < kCount; ++vector) {
      largest[vector] -= splat(lanes::detail::kRounder<T>);
      sums[vector] = splat(T{0});
    }
    const auto add_term = [&](int64_t to, int vector, V sum) OPDOCK_INLINE_LAMBDA {
      const V move = load(reversed_moves_.mantissas + to * row_size() + first + vector * kL);
      return hn::MulAdd(power_of_two(exponent_of(to, vector), largest[vector]), move * splat(onward.mantissas[to]),
                        sum);
    };
    // Terms are added in pairs, so that a short row does not wait for its own sum.
    for (int64_t to = tags_ % 2; to < tags_; to += 2) {
      HWY_UNROLL(4)
      for (int vector = 0; vector < kCount; ++vector)
        sums[vector] += add_term(to + 1, vector, add_term(to, vector, splat(T{0})));
    }
    HWY_UNROLL(4)
    for (int vector = 0; vector < kCount; ++vector) {
      if (tags_ % 2 == 1) sums[vector] = add_term(0, vector, sums[vector]);
    }
    HWY_UNROLL(4)
    for (int vector = 0; vector < kCount; ++vector) {
      const Rescaling<T> rescaling = rescaling_for<T>(sums[vector]);
      const V exponent = largest[vector] + splat(lanes::detail::kRounder<T>) - shift + rescaling.exponent;
      beta.set(first + vector * kL,
               outside_moat({sums[vector] * rescaling.factor, hn::Max(exponent, splat(Range::kLeastExponent))}, sound));
    }
  }

  // The scratch must hold the first step's onward weights.
  HWY_INLINE Total find_total() const {
    const ExtendedRows<T> start = weights_.row(kStartRow);
    const auto exponent_of = [&](int at) OPDOCK_INLINE_LAMBDA {
      return start.get(at).exponent + scratch_.onward.get(at).exponent;
    };
    V largest = exponent_of(0);
    for (int at = kL; at < row_size(); at += kL) largest = hn::Max(largest, exponent_of(at));
    largest = hn::MaxOfLanes(kTag<T>, largest);
    V sum = splat(T{0});
    for (int at = 0; at < row_size(); at += kL) {
      sum = hn::MulAdd(power_of_two(exponent_of(at), largest - splat(lanes::detail::kRounder<T>)),
                       start.get(at).mantissa * scratch_.onward.get(at).mantissa, sum);
    }
    return {sum_of(sum), hn::GetLane(largest) - scratch_.shifts[0]};
  }

  HWY_INLINE void forward(Total total, MoveCounts counts) const {
    const T negligible = Range::negligible_marginal(chain_.steps, tags_);
    const ExtendedRows<T> leaving = scratch_.leaving;
    T* now = scratch_.marginals;
    T* before = now + row_size();
    V correction = splat(T{1});
    for (int64_t step = 0; step < chain_.steps; ++step, std::swap(now, before)) {
      if (step % kStepsAtOnce == 0) exponentiate_block(step);
      find_onward(step);
      V held[greater(kVectors, 1)];  // A narrow row's sums stay in registers.
      const auto marginals_at = [&](int at)
                                    OPDOCK_INLINE_LAMBDA { return kVectors > 0 ? held[at / kL] : load(now + at); };
      const auto set_marginals = [&](int at, V some) OPDOCK_INLINE_LAMBDA {
        kVectors > 0 ? static_cast<void>(held[at / kL] = some) : store(some, now + at);
      };
      const auto add = [&](int at, V some) OPDOCK_INLINE_LAMBDA { set_marginals(at, marginals_at(at) + some); };
      for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA { set_marginals(at, splat(T{0})); });

      const T base = scratch_.shifts[step] - lanes::detail::kRounder<T>;
      if (step == 0) {
        spread(kStartRow, 1 / total.mantissa, total.exponent + base, nullptr, add);
      } else {
        for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
          const Extended<T> beta = scratch_.betas.row(step - 1).get(at);
          leaving.set(at, {load(before + at) * (splat(T{1}) / beta.mantissa), beta.exponent + splat(base)});
        });
        for_each_above(negligible, before, [&](int64_t from) OPDOCK_INLINE_LAMBDA {
          spread(kFirstMoveRow + from, leaving.mantissas[from], leaving.exponents[from],
                 counts.sums ? counts.sums + from * row_size() : nullptr, add);
        });
      }

      V sum = splat(T{0});
      for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
        const V marginals = marginals_at(at) * correction;
        sum += marginals;
        store(marginals, now + at);
        // What a whole vector writes past the row, the next step overwrites.
        store_up_to(marginals * splat(chain_.weight), (chain_.steps - step) * tags_ - at,
                    chain_.marginals + step * tags_ + at);
      });
      correction = drift_correction<T>(hn::SumOfLanes(kTag<T>, sum));
    }
  }

  // Calls add(at, vector) with the probability of each move in that row of Transition: its weight, times the onward
  // weight of its tag, times `factor`, over a power of two that is given as power_of_two() takes it.
  template <class Add>
  HWY_INLINE void spread(int64_t row, T factor, T base_below_rounder, double* counts, const Add& add) const {
    for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
      const Extended<T> move = weights_.get(row * row_size() + at);
      const Extended<T> onward = scratch_.onward.get(at);
      const V probability = power_of_two(move.exponent + onward.exponent, splat(base_below_rounder)) *
                            (move.mantissa * onward.mantissa * splat(factor));
      add(at, probability);
      if (counts) add_lanes_to<T>(probability, counts + at, weight_);
    });
  }

  // Calls visit(tag) for each tag whose marginal is above `least`.
  template <class Visit>
  HWY_INLINE void for_each_above(T least, const T* marginals, const Visit& visit) const {
    for (int first = 0; first < row_size(); first += 64) {
      uint64_t tags = 0;
      const int count = lesser(64, row_size() - first);
      HWY_UNROLL(2)
      for (int at = 0; at < count; at += kL) tags |= bits_of<T>(load(marginals + first + at) > splat(least)) << at;
      for (; tags != 0; tags &= tags - 1) visit(first + std::countr_zero(tags));
    }
  }

  ExtendedRows<T> weights_;
  ExtendedRows<T> reversed_moves_;
  int tags_;
  Chain<T> chain_;
  double weight_;
  Scratch scratch_;
};

OPDOCK_KERNELS_END
