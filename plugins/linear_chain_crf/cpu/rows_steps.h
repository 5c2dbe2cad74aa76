// The parts of a step of scaling.h, with tags in the lanes. A kVectors above 0 says how many vectors a row has.
#pragma once

#include "cpu/across_tags.h"
#include "cpu/chain.h"
#include "cpu/scaled_model.h"

OPDOCK_KERNELS_BEGIN

/// One chain's rows of the scratch memory.
template <class T>
struct ChainRows {
  int64_t stride;
  T* e_then_r;
  T* u;
  T* sums;

  ChainRows from(int64_t row) const { return {stride, e_then_r + row * stride, u + row * stride, sums + row}; }
};

/// Turns a chain's scores into e, and adds up what the centring takes. Each of its two stages is a long chain of
/// instructions, so a caller keeps them apart.
template <class T, int kVectors = 0>
class RowExponentials {
 public:
  HWY_INLINE RowExponentials(const ScaledModel<T>& model, const Chain<T>& chain)
      : tags_(model.tags),
        padded_tags_(model.padded_tags),
        steps_(chain.steps),
        scores_(chain.scores),
        model_(model),
        shifts_(model.peaks.removed_from(chain.steps)) {}

  HWY_INLINE void centre(int64_t step, T* e) {
    const int last = row_size() - kL;
    const V nothing = splat(-kInfinity<T>);
    const T* const scores = scores_ + step * tags_;
    const V tail = hn::IfThenElse(hn::FirstN(kTag<T>, tags_ - last),
                                  load_up_to(scores + last, (steps_ - step) * tags_ - last, T{0}), nothing);
    V peak = tail;
    for (int at = 0; at < last; at += kL) peak = hn::Max(peak, load(scores + at));
    peak = max_across<T>(peak, tags_);

    const T* const bias = step == 0 ? model_.start_bias : model_.move_bias;
    const auto biased = [&](V some, int at) __attribute__((always_inline)) {
      some = some - peak + load(bias + at);
      return HWY_UNLIKELY(step == steps_ - 1) ? some + load(model_.end_bias + at) : some;
    };
    const V biased_tail = biased(tail, last);
    V biased_peak = biased_tail;
    for (int at = 0; at < last; at += kL) biased_peak = hn::Max(biased_peak, biased(load(scores + at), at));
    biased_peak = max_across<T>(biased_peak, tags_);
    for (int at = 0; at < last; at += kL) store(biased(load(scores + at), at) - biased_peak, e + at);
    store(biased_tail - biased_peak, e + last);
    lowest_peak_ = hn::Min(lowest_peak_, biased_peak);
    shifts_ += static_cast<double>(hn::GetLane(peak)) + static_cast<double>(hn::GetLane(biased_peak));
  }

  HWY_INLINE void finish(T* e) const {
    for (int at = 0; at < row_size(); at += kL) store(bounded_exp(load(e + at)), e + at);
  }

  HWY_INLINE double shifts() const { return shifts_; }
  HWY_INLINE bool kept_their_digits() const { return hn::GetLane(lowest_peak_) >= Guard<T>::kLowestStep; }

 private:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;

  HWY_INLINE int row_size() const { return kVectors > 0 ? kVectors * kL : padded_tags_; }

  int tags_;
  int padded_tags_;
  int64_t steps_;
  const T* scores_;
  const ScaledModel<T>& model_;
  double shifts_;
  V lowest_peak_ = splat(T{0});
};

/// One step backward, a vector at a time. It leaves r in place of e, and u times the chain's share of the counts.
template <class T, bool kGuarded>
class StepBack {
 public:
  HWY_INLINE StepBack(const Chain<T>& chain, const ChainRows<T>& rows, int tags, int64_t step, T share)
      : tags_(tags),
        r_(rows.e_then_r + step * rows.stride),
        u_(rows.u + step * rows.stride),
        marginals_(chain.marginals ? chain.marginals + step * tags : nullptr),
        factor_(rescaling_for<T>(splat(rows.sums[greater<int64_t>(step - 1, 0)])).factor),
        weight_(splat(chain.weight)),
        share_(splat(share)) {}

  HWY_INLINE void take(int at, Vec<T> b, Vec<T>& raised_mass) {
    const Vec<T> e = load(r_ + at);
    const Vec<T> state = load(u_ + at);
    const Vec<T> marginal = state * b;
    total_ = at == 0 ? marginal : total_ + marginal;
    if constexpr (kGuarded) raised_mass += hn::IfThenElseZero(state <= e * splat(Guard<T>::kFloor), marginal);
    store(e * factor_ * b, r_ + at);
    store(state * share_, u_ + at);
    if (marginals_) store_up_to(marginal * weight_, tags_ - at, marginals_ + at);
  }

  HWY_INLINE const T* r() const { return r_; }
  HWY_INLINE Vec<T> correction() const { return drift_correction<T>(sum_across<T>(total_, tags_)); }

 private:
  int tags_;
  T* r_;
  T* u_;
  T* marginals_;
  Vec<T> factor_;
  Vec<T> weight_;
  Vec<T> share_;
  Vec<T> total_ = splat(T{0});
};

OPDOCK_KERNELS_END
