// label_smooth_cross_entropy, as every device does it.
//
// With d = the logits minus their maximum, and S = sum(exp(d)), the log-probabilities are d - log S. The target is
// (1 - epsilon) on the label plus epsilon * prior, so a row needs only three sums, and never the target itself.
#pragma once

#include <opdock/sdk/kernel.h>
#include <opdock/sdk/reduction.h>

#include <cmath>

#include "ports.h"

OPDOCK_KERNELS_BEGIN

struct RowSums {
  double exponentials = 0;
  double prior_times_logit = 0;  ///< Of d, where a prior of 0 cancels -inf. With the even prior, d alone.
  double prior = 0;
};

/// A row's gradient is exp(d) * scale - prior * on_prior, less `on_label` at its label. The even prior counts as 1.
template <class T>
struct RowSlope {
  T scale;
  T on_prior;
  T on_label;
};

template <class T>
struct CrossEntropy {
  Floats<T> logits;
  Integers labels;
  Floats<T> prior;
  Floats<T> gradient;
  const T* upstream = nullptr;
  T* loss;
  int64_t classes;
  int64_t rows;
  double epsilon;
  int64_t ignore_index;
  Reduction reduction;

  explicit CrossEntropy(const Call& call)
      : logits(call.input(entropy::kLogits).floats<T>()),
        labels(call.input(entropy::kLabel).integers()),
        prior(call.input(entropy::kPrior).floats<T>()),
        classes(call.input(entropy::kLogits).dim(-1)),
        rows(call.input(entropy::kLogits).size() / classes),
        epsilon(call.attribute(entropy::kEpsilon).real()),
        ignore_index(call.attribute(entropy::kIgnoreIndex).integer()),
        reduction(call.attribute(entropy::kReduction).choice<Reduction>()) {
    const bool of_gradient = call.input_count() > entropy::kUpstream;
    loss = call.output(of_gradient ? 1 : 0).data<T>();
    if (!of_gradient) return;
    gradient = call.output(0).floats<T>();
    upstream = call.input(entropy::kUpstream).data<const T>();
  }

  OPDOCK_KERNEL_INLINE bool is_live(int64_t row) const { return labels[row] != ignore_index; }
  OPDOCK_KERNEL_INLINE bool has_bad_label(int64_t row) const {
    return is_live(row) && (labels[row] < 0 || labels[row] >= classes);
  }
  OPDOCK_KERNEL_INLINE Fault fault_at(int64_t row) const { return {entropy::kLabel, 0, row, labels[row], classes - 1}; }

  OPDOCK_KERNEL_INLINE double prior_mass(const RowSums& sums) const { return prior ? sums.prior : 1; }
  OPDOCK_KERNEL_INLINE double prior_unit() const { return prior ? 1 : 1 / static_cast<double>(classes); }

  OPDOCK_KERNEL_INLINE double loss_of(int64_t row, T peak, const RowSums& sums) const {
    const double log_sum = std::log(sums.exponentials);
    const double of_label = log_sum - (static_cast<double>(logits[row * classes + labels[row]]) - peak);
    const double of_prior = prior_mass(sums) * log_sum - sums.prior_times_logit * prior_unit();
    return (epsilon == 1 ? 0 : (1 - epsilon) * of_label) + (epsilon == 0 ? 0 : epsilon * of_prior);
  }

  OPDOCK_KERNEL_INLINE RowSlope<T> slope_of(int64_t row, const RowSums& sums, int64_t live_rows) const {
    const double weight = upstream[reduction == Reduction::none ? row : 0] * reduction_factor(reduction, live_rows);
    const double target_mass = 1 - epsilon + epsilon * prior_mass(sums);
    return {static_cast<T>(weight * target_mass / sums.exponentials), static_cast<T>(weight * epsilon * prior_unit()),
            static_cast<T>(weight * (1 - epsilon))};
  }
};

OPDOCK_KERNELS_END
