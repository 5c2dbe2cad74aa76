// Both sweeps of the method of log products, for one chain. It is right for any scores, on every device.
#pragma once

#include "log_product_step.h"

OPDOCK_KERNELS_BEGIN

/// The forward sweep's states, by step.
struct LogHistory {
  int64_t stride;
  double* log_alphas;
  double* pasts;
  double* shifts;  ///< What was subtracted from each step's log alphas.

  LogHistory(int tags, int64_t steps, PathValue kind, Arena& arena)
      : stride(round_up(tags, kDoubles)),
        log_alphas(arena.take<double>(steps, stride)),
        pasts(kind == PathValue::none ? nullptr : arena.take<double>(steps, stride)),
        shifts(arena.take<double>(steps)) {}

  OPDOCK_KERNEL_INLINE LogState at(int64_t step) const {
    return {log_alphas + step * stride, pasts ? pasts + step * stride : nullptr};
  }
  /// The same arrays, with that step as 0.
  OPDOCK_KERNEL_INLINE LogHistory from(int64_t step) const {
    LogHistory rest = *this;
    rest.log_alphas = at(step).log_alphas;
    rest.pasts = at(step).pasts;
    rest.shifts += step;
    return rest;
  }
};

struct ForwardResult {
  double log_partition;
  double mean;  ///< Of the paths' values. It is 0 if there is no legal path.
  Arrival end;

  OPDOCK_KERNEL_INLINE bool is_forbidden() const { return log_partition == -kInfinity<double>; }
};

/// The doubles that a team shares while it sweeps.
inline int64_t log_product_rows(int tags) {
  constexpr int kRows = LogProductStep<Alone, double, PathValue::none>::kRows + 4;
  return kRows * round_up(tags, kDoubles);
}

/// The whole team makes each call.
template <class Team, class T, PathValue kValue>
class LogProductSweeps {
 public:
  using Step = LogProductStep<Team, T, kValue>;

  OPDOCK_KERNEL_INLINE LogProductSweeps(const ValuedScores<T>& scores, const LogProductModel& model,
                                        const LogHistory& history, double* rows)
      : scores_(scores), model_(model), history_(history), step_(scores, model, rows) {}

  OPDOCK_KERNEL_INLINE const Step& step() const { return step_; }

  template <class Rows>
  OPDOCK_KERNEL_INLINE ForwardResult forward(const LiveSteps<Rows>& steps, Paths paths = kAllPaths) const {
    double shifts = 0;
    double centres = 0;
    for (int64_t step = 0; step < steps.count; ++step) {
      const LogState now = history_.at(step);
      const int64_t row = steps.rows(step);
      read_scores(row, paths, now.log_alphas);
      step == 0 ? arrive_from_start() : step_.template arrive<true>(history_.at(step - 1), now.log_alphas);
      const double shift = join_scores(now.log_alphas);
      shifts += shift;
      if (Team::rank() == 0) history_.shifts[step] = shift;
      if constexpr (kValue != PathValue::none) centres += join_values(row, now);
      Team::sync();
    }
    const Arrival end = step_.exact_arrival(history_.at(steps.count - 1), Step::kEnd);
    const double mean = centres + end.mean + (Step::kIsSurprisal ? end.spill : 0);
    return {shifts + end.top + end.spill, end.top == -kInfinity<double> ? 0 : mean, end};
  }

  /// Calls put(step, tag, marginal, slope), where the slope is weight * (its covariance with the path's value +
  /// offset * the marginal). It adds the moves' slopes to `counts`, by `to` and then `from`, unless that is null.
  /// log Z must be finite.
  template <class Put>
  OPDOCK_KERNEL_INLINE void backward(int64_t steps, const Arrival& end, double weight, double offset, double* counts,
                                     int64_t counts_stride, const Put& put) const {
    // Each has the marginals, and then the slopes.
    double* now = step_.row(Step::kRows);
    double* next = step_.row(Step::kRows + 2);
    const int stride = model_.stride;
    const LogState last = history_.at(steps - 1);
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      const double gap = end.top - (last.log_alphas[tag] + step_.move_score(tag, Step::kEnd));
      now[tag] = Step::exp_of_gap(gap + end.spill);
      now[stride + tag] = 0;
      if (kValue == PathValue::none || now[tag] == 0) return;
      const double value = last.pasts[tag] + (Step::kIsSurprisal ? gap : step_.move_value(tag, Step::kEnd));
      now[stride + tag] = now[tag] * weight * (value - end.mean + offset);
    });
    double largest_slope = 0;
    for (int64_t step = steps - 1;; --step) {
      step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA { put(step, tag, now[tag], now[stride + tag]); });
      if (step == 0) break;
      if constexpr (kValue != PathValue::none) drop_negligible(now, steps, largest_slope);
      step_.template arrive<false>(history_.at(step - 1), history_.at(step).log_alphas);
      Team::sync();
      carry_back(history_.at(step - 1), now, weight, counts, counts_stride, next);
      Team::sync();
      double* const done = now;
      now = next;
      next = done;
    }
    Team::sync();
  }

 private:
  OPDOCK_KERNEL_INLINE void read_scores(int64_t row, Paths paths, double* to) const {
    const Layout& layout = scores_.layout;
    const int known = paths == kAllPaths ? kUnknownTag : layout.known_tag(row);
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      to[tag] =
          paths == kAllPaths || layout.allows(row, known, tag) ? scores_.step_score(row, tag) : -kInfinity<double>;
    });
  }

  OPDOCK_KERNEL_INLINE void arrive_from_start() const {
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      step_.row(Step::kLogArriving)[tag] = scores_.move_score(kStartRow, tag);
      step_.row(Step::kMean)[tag] = scores_.move_value(kStartRow, tag);
      step_.row(Step::kSpill)[tag] = 0;
    });
  }

  // Turns a step's scores into its log alphas, and returns their shift.
  OPDOCK_KERNEL_INLINE double join_scores(double* log_alphas) const {
    double peak = -kInfinity<double>;
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      peak = greater(peak, log_alphas[tag] += step_.row(Step::kLogArriving)[tag]);
    });
    peak = Team::largest(peak);
    const double shift = peak == -kInfinity<double> ? 0 : peak;
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA { log_alphas[tag] -= shift; });
    return shift;
  }

  // Returns the centre, which is the number nearest 0 within the range of the pasts.
  OPDOCK_KERNEL_INLINE double join_values(int64_t row, const LogState& now) const {
    double highest = -kInfinity<double>;
    double lowest = kInfinity<double>;
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      now.pasts[tag] = 0;
      if (now.log_alphas[tag] == -kInfinity<double>) return;
      const double own = Step::kIsSurprisal ? step_.row(Step::kSpill)[tag] : scores_.step_value(row, tag);
      const double past = now.pasts[tag] = step_.row(Step::kMean)[tag] + own;
      highest = greater(highest, past);
      lowest = lesser(lowest, past);
    });
    const double nearest = greater(-Team::largest(-lowest), lesser(Team::largest(highest), 0.0));
    const double centre = std::isfinite(nearest) ? nearest : 0;
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA { now.pasts[tag] -= centre; });
    return centre;
  }

  // With steep scores, few tags have anything to carry. All that are dropped come to less than T's rounding.
  OPDOCK_KERNEL_INLINE void drop_negligible(double* now, int64_t steps, double& largest_slope) const {
    const double negligible =
        (sizeof(T) == sizeof(float) ? 0x1p-32 : 0x1p-60) / static_cast<double>(steps * model_.tags);
    const double* const slopes = now + model_.stride;
    step_.for_each_tag([&](int tag)
                           OPDOCK_INLINE_LAMBDA { largest_slope = greater(largest_slope, std::fabs(slopes[tag])); });
    largest_slope = Team::largest(largest_slope);
    step_.for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA {
      if (now[tag] <= negligible && std::fabs(slopes[tag]) <= negligible * largest_slope) now[tag] = 0;
    });
  }

  // Shares each tag's marginal and slope among the moves into it.
  OPDOCK_KERNEL_INLINE void carry_back(const LogState& before, const double* now, double weight, double* counts,
                                       int64_t counts_stride, double* next) const {
    const Step step = step_;
    const LogProductModel::Moves moves = model_.reversed_moves;
    const int64_t stride = model_.stride;
    const double* const inverses = step.row(Step::kInverse);
    const double* const weights = step.row(Step::kWeight);
    const double* const tops = step.row(Step::kTop);
    const double* const means = step.row(Step::kMean);
    step.template sum_over_tags<2>(next, 0, [&](int to, int at, Doubles* sums) OPDOCK_INLINE_LAMBDA {
      const double marginal = now[to];
      if (marginal == 0) return;
      const Doubles probability = inverses[to] == 0 ? exact_probabilities(before, at, to)
                                                    : load_doubles(weights + at) * inverses[to] *
                                                          load_doubles(moves.weights + to * stride + at);
      sums[0] = times_plus(probability, marginal, sums[0]);
      if constexpr (kValue != PathValue::none) {
        Doubles value = moves.values ? load_doubles(moves.values + to * stride + at) : 0;
        if (Step::kIsSurprisal) value = tops[to] - (load_doubles(before.log_alphas + at) + value);
        const Doubles gain = load_doubles(before.pasts + at) + value - means[to];
        const Doubles slope = weighted(probability, times_plus(gain, marginal * weight, now[stride + to]));
        sums[1] = sums[1] + slope;
        if (counts) add_doubles(slope, counts + to * counts_stride + at);
      }
    });
  }

  // Of each tag at `at`, given that the next is `to`.
  OPDOCK_KERNEL_INLINE Doubles exact_probabilities(const LogState& before, int at, int to) const {
    double gaps[kDoubles];
    for (int lane = 0; lane < kDoubles; ++lane) {
      const int from = lesser(at + lane, model_.tags - 1);
      gaps[lane] = step_.row(Step::kLogArriving)[to] - (before.log_alphas[from] + step_.move_score(from, to));
    }
    return exp_of_minus_abs(load_doubles(gaps));
  }

  const ValuedScores<T>& scores_;
  const LogProductModel& model_;
  LogHistory history_;
  Step step_;
};

OPDOCK_KERNELS_END
