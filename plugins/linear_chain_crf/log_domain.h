// Forward-backward in the log domain, in double: slow, and right for any scores. A team of threads shares the tags.
//
// A Steps has count(), score(step, tag), and put(step, tag, marginal).
#pragma once

#include <cmath>

#include "alone.h"
#include "layout.h"

OPDOCK_KERNELS_BEGIN

/// Most terms are far too small to change a sum that holds a 1, and the test is cheaper than the exponential.
OPDOCK_KERNEL_INLINE double exp_unless_negligible(double x) { return x < -50 ? 0 : std::exp(x); }

template <class Team, class Term>
OPDOCK_KERNEL_INLINE double log_sum_exp(int count, const Term& term) {
  double largest = -kInfinity<double>;
  for (int index = Team::rank(); index < count; index += Team::size()) largest = greater(largest, term(index));
  largest = Team::largest(largest);
  const double shift = largest == -kInfinity<double> ? 0 : largest;
  double sum = 0;
  for (int index = Team::rank(); index < count; index += Team::size())
    sum += exp_unless_negligible(term(index) - shift);
  return shift + std::log(Team::sum(sum));
}

template <class Team, class T>
struct LogDomain {
  Floats<T> transition;
  int tags;

  OPDOCK_KERNEL_INLINE double score(int row, int tag) const { return transition[int64_t{row} * tags + tag]; }

  /// Fills `alpha` for a step, from that of the step before, or from the start if `before` is null. It is left
  /// normalised, and the logarithm of its sum is returned.
  template <class Steps>
  OPDOCK_KERNEL_INLINE double advance(const Steps& steps, int64_t step, const double* before, double* alpha) const {
    for (int tag = Team::rank(); tag < tags; tag += Team::size()) {
      const auto arriving = [&](int from) { return before[from] + score(kFirstMoveRow + from, tag); };
      alpha[tag] = steps.score(step, tag) + (before ? log_sum_exp<Alone>(tags, arriving) : score(kStartRow, tag));
    }
    const double total = log_sum_exp<Team>(tags, [&](int tag) { return alpha[tag]; });
    for (int tag = Team::rank(); tag < tags && total != -kInfinity<double>; tag += Team::size()) alpha[tag] -= total;
    Team::sync();
    return total;
  }

  /// Returns log Z. `alphas` has a row for each step.
  template <class Steps>
  OPDOCK_KERNEL_INLINE double forward(const Steps& steps, double* alphas) const {
    double total = advance(steps, 0, nullptr, alphas);
    for (int64_t step = 1; step < steps.count(); ++step, alphas += tags)
      total += advance(steps, step, alphas, alphas + tags);
    return total + log_sum_exp<Team>(tags, [&](int tag) { return alphas[tag] + score(kEndRow, tag); });
  }

  /// Puts each marginal, and adds weight * the expected moves to `moves`, unless that is null. log Z must not
  /// be -inf. `work` has room for two rows.
  template <class Steps>
  OPDOCK_KERNEL_INLINE void backward(const Steps& steps, const double* alphas, double weight, double* work,
                                     double* moves, int64_t moves_stride) const {
    double* const beta = work;
    double* const ahead = work + tags;  // Of the step after: its score plus its beta, normalised.
    for (int64_t step = steps.count() - 1; step >= 0; --step) {
      const bool is_last = step == steps.count() - 1;
      const double* const alpha = alphas + step * tags;
      for (int tag = Team::rank(); tag < tags; tag += Team::size()) {
        const auto leaving = [&](int to) { return score(kFirstMoveRow + tag, to) + ahead[to]; };
        beta[tag] = is_last ? score(kEndRow, tag) : log_sum_exp<Alone>(tags, leaving);
      }
      const double total = log_sum_exp<Team>(tags, [&](int tag) { return alpha[tag] + beta[tag]; });
      for (int tag = Team::rank(); tag < tags && moves && !is_last; tag += Team::size()) {
        for (int to = 0; to < tags; ++to) {
          moves[tag * moves_stride + to] +=
              weight * exp_unless_negligible(alpha[tag] + score(kFirstMoveRow + tag, to) + ahead[to] - total);
        }
      }
      Team::sync();
      for (int tag = Team::rank(); tag < tags; tag += Team::size()) {
        ahead[tag] = steps.score(step, tag) + beta[tag] - total;
        steps.put(step, tag, std::exp(alpha[tag] + beta[tag] - total));
      }
      Team::sync();
    }
  }

  /// Both passes. With no legal path, the marginals are 0.
  template <class Steps>
  OPDOCK_KERNEL_INLINE double posterior(const Steps& steps, bool with_marginals, double weight, double* alphas,
                                        double* work, double* moves, int64_t moves_stride) const {
    const double log_partition = forward(steps, alphas);
    if (!with_marginals) return log_partition;
    if (log_partition != -kInfinity<double>) {
      backward(steps, alphas, weight, work, moves, moves_stride);
      return log_partition;
    }
    for (int64_t step = 0; step < steps.count(); ++step) {
      for (int tag = Team::rank(); tag < tags; tag += Team::size()) steps.put(step, tag, 0);
    }
    return log_partition;
  }
};

OPDOCK_KERNELS_END
