// The parts of a step of the scaled method, with tags in the lanes. A kVectors above 0 says how many vectors a row has.
#pragma once

#include "cpu/across_tags.h"
#include "cpu/chain.h"
#include "cpu/scaled_model.h"

OPDOCK_KERNELS_BEGIN

/// One chain's rows of the scratch memory.
template <class T>
struct ChainRows {
  int64_t stride;
  T* exps;  ///< The onward weights replace them.
  T* alphas;
  T* sums;  ///< Of each step's alpha.

  ChainRows from(int64_t row) const { return {stride, exps + row * stride, alphas + row * stride, sums + row}; }
};

/// Turns a chain's scores into exponentials, and adds up their peaks. Each of its two stages is a long chain of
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
        peaks_(model.peaks.removed_from(chain.steps)) {}

  HWY_INLINE void centre(int64_t step, T* exps) {
    const int last = row_size() - kL;
    const T* const scores = scores_ + step * tags_;
    const V tail =
        hn::IfThenElse(hn::FirstN(kTag<T>, tags_ - last),
                       load_up_to(scores + last, (steps_ - step) * tags_ - last, T{0}), splat(-kInfinity<T>));
    V peak = tail;
    for (int at = 0; at < last; at += kL) peak = hn::Max(peak, load(scores + at));
    peak = max_across<T>(peak, tags_);
    for (int at = 0; at < last; at += kL) store(load(scores + at) - peak, exps + at);
    store(tail - peak, exps + last);
    peaks_ += hn::GetLane(peak);
  }

  HWY_INLINE void exponentiate(int64_t step, T* exps) const {
    for (int at = 0; at < row_size(); at += kL) {
      V some = scaled_exp<T>(load(exps + at), step == 0 ? splat(rounder_for(T{0})) : load(model_.rounders + at));
      if (HWY_UNLIKELY(step == 0)) some *= load(model_.start + at);
      if (HWY_UNLIKELY(step == steps_ - 1)) some *= load(model_.end + at);
      store(some, exps + at);
    }
  }

  HWY_INLINE double peaks() const { return peaks_; }

 private:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;

  HWY_INLINE int row_size() const { return kVectors > 0 ? kVectors * kL : padded_tags_; }

  int tags_;
  int padded_tags_;
  int64_t steps_;
  const T* scores_;
  const ScaledModel<T>& model_;
  double peaks_;
};

/// One step backward, a vector at a time. It leaves the onward weights in place of the exponentials, and alpha times
/// the chain's share of the counts.
template <class T, bool kGuarded>
class StepBack {
 public:
  HWY_INLINE StepBack(const Chain<T>& chain, const ChainRows<T>& rows, int tags, int64_t step, T share)
      : tags_(tags),
        exps_(rows.exps + step * rows.stride),
        alpha_(rows.alphas + step * rows.stride),
        marginals_(chain.marginals ? chain.marginals + step * tags : nullptr),
        factor_(rescaling_for<T>(splat(rows.sums[greater<int64_t>(step - 1, 0)])).factor),
        weight_(splat(chain.weight)),
        share_(splat(share)) {}

  HWY_INLINE void take(int at, Vec<T> beta, Vec<T>& raised_mass) {
    const Vec<T> exps = load(exps_ + at);
    const Vec<T> alpha = load(alpha_ + at);
    const Vec<T> marginal = alpha * beta;
    total_ = at == 0 ? marginal : total_ + marginal;
    if constexpr (kGuarded) raised_mass += if_raised<T>(alpha, exps, marginal);
    store(exps * factor_ * beta, exps_ + at);
    store(alpha * share_, alpha_ + at);
    if (marginals_) store_up_to(marginal * weight_, tags_ - at, marginals_ + at);
  }

  HWY_INLINE const T* onward() const { return exps_; }
  HWY_INLINE Vec<T> correction() const { return drift_correction<T>(sum_across<T>(total_, tags_)); }

 private:
  int tags_;
  T* exps_;
  T* alpha_;
  T* marginals_;
  Vec<T> factor_;
  Vec<T> weight_;
  Vec<T> share_;
  Vec<T> total_ = splat(T{0});
};

OPDOCK_KERNELS_END
