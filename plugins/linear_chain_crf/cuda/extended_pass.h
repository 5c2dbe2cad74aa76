// The extended-range method for one chain, with a thread for each tag. It is the CPU's, with time reversed, so that its
// dense sweep reads along Transition's rows: alphas go forward, and the marginals are carried back.
#pragma once

#include "cuda/work.h"
#include "doubles.h"

OPDOCK_KERNELS_BEGIN

/// The whole block makes each call.
template <class T>
class ExtendedPass {
 public:
  /// The trellis's rows of beta must hold the scores, and get the marginals. `row` has room for each tag.
  OPDOCK_KERNEL_INLINE ExtendedPass(const Model<T>& model, const Trellis<T>& trellis, int64_t steps, Extended<T>* row)
      : weights_(model.extended), trellis_(trellis), tags_(trellis.tags), steps_(steps), row_(row) {}

  /// Returns log Z, or NaN if the chain fails this method's guard.
  OPDOCK_KERNEL_INLINE double forward() {
    bool sound = true;
    double shifts = 0;
    T shift = 0;
    for (int64_t step = 0; step < steps_; ++step) {
      for (int tag = Block::rank(); tag < tags_; tag += Block::size()) {
        Extended<T> arriving = step == 0 ? weights_[kStartRow * tags_ + tag] : times_row(column_of(tag), tags_);
        arriving.exponent = std::fmax(arriving.exponent - shift, Range::kLeastExponent);
        sound &= std::fabs(arriving.exponent - Range::kMoatCentre) > Range::kMoatReach;
        sound &= trellis_.beta(step)[tag] <= Range::kMostScore;
        trellis_.alpha(step)[tag] = arriving.mantissa;
        trellis_.exps(step)[tag] = arriving.exponent;
      }
      Block::sync();
      for (int tag = Block::rank(); tag < tags_; tag += Block::size()) row_[tag] = alpha_at(step, tag);
      Block::sync();
      shift = row_[0].exponent;
      for (int tag = 1; tag < tags_; ++tag) shift = std::fmax(shift, row_[tag].exponent);
      sound &= shift >= Range::kLeastShift;
      shifts += shift;
      if (Block::rank() == 0) trellis_.factors[step] = shift;
    }
    total_ = times_row(weights_ + kEndRow * tags_, 1);
    sound &= total_.exponent - shift >= Range::kLeastShift;
    return Block::sum(sound ? 0 : 1) > 0 ? kNaN<double>
                                         : log_partition_from(0, shifts + (total_.exponent - shift), total_.mantissa);
  }

  /// It adds weight * the expected moves to `counts`, unless that is null.
  OPDOCK_KERNEL_INLINE void backward(double weight, double* counts) const {
    const T negligible = Range::negligible_marginal(steps_, tags_);
    for (int tag = Block::rank(); tag < tags_; tag += Block::size()) {
      const Extended<T> ending = alpha_at(steps_ - 1, tag) * weights_[kEndRow * tags_ + tag];
      trellis_.beta(steps_ - 1)[tag] = ending.over_two_to(total_.exponent) / total_.mantissa;
    }
    for (int64_t step = steps_ - 1; step > 0; --step) {
      // Each tag's marginal, over what arrived there.
      Block::sync();
      T sum = 0;
      for (int tag = 0; tag < tags_; ++tag) sum += trellis_.beta(step)[tag];
      for (int tag = Block::rank(); tag < tags_; tag += Block::size()) {
        const T marginal = trellis_.beta(step)[tag];
        row_[tag] = {marginal > negligible ? marginal / (sum * trellis_.alpha(step)[tag]) : 0,
                     trellis_.exps(step)[tag] + trellis_.factors[step - 1]};
      }
      Block::sync();
      for (int from = Block::rank(); from < tags_; from += Block::size()) {
        const Extended<T> alpha = alpha_at(step - 1, from);
        T marginal = 0;
        for (int to = 0; to < tags_; ++to) {
          if (row_[to].mantissa == 0) continue;
          const T probability =
              (alpha * column_of(to)[from * tags_]).over_two_to(row_[to].exponent) * row_[to].mantissa;
          marginal += probability;
          if (counts && probability != 0) add_doubles(weight * probability, counts + from * tags_ + to);
        }
        trellis_.beta(step - 1)[from] = marginal;
      }
    }
  }

 private:
  using Range = ExtendedRange<T>;

  OPDOCK_KERNEL_INLINE const Extended<T>* column_of(int to) const { return weights_ + kFirstMoveRow * tags_ + to; }

  // What arrived is kept in place of alpha and the exponentials.
  OPDOCK_KERNEL_INLINE Extended<T> alpha_at(int64_t step, int tag) const {
    return Extended<T>{trellis_.alpha(step)[tag], trellis_.exps(step)[tag]} *
           Extended<T>::exp_of(trellis_.beta(step)[tag]);
  }

  // The terms are scaled by the largest exponent among them, which a first pass finds.
  OPDOCK_KERNEL_INLINE Extended<T> times_row(const Extended<T>* column, int stride) const {
    T largest = -kInfinity<T>;
    OPDOCK_UNROLL_BY(4)
    for (int from = 0; from < tags_; ++from)
      largest = std::fmax(largest, (row_[from] * column[from * stride]).exponent);
    T sum = 0;
    OPDOCK_UNROLL_BY(4)
    for (int from = 0; from < tags_; ++from) sum += (row_[from] * column[from * stride]).over_two_to(largest);
    const Rescaling<T> rescaling(sum);
    return {sum * rescaling.factor, largest + static_cast<T>(rescaling.exponent)};
  }

  const Extended<T>* weights_;
  Trellis<T> trellis_;
  int tags_;
  int64_t steps_;
  Extended<T>* row_;
  Extended<T> total_{};
};

OPDOCK_KERNELS_END
