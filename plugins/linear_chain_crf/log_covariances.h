// One sequence's mean and slopes, by the method of log products.
#pragma once

#include "covariance_request.h"
#include "log_product_sweeps.h"

OPDOCK_KERNELS_BEGIN

struct GoldPath {
  double score;
  double value;
};

/// For a sequence whose labels are all known. The whole team calls it.
template <class Team, class T, class Rows>
OPDOCK_KERNEL_INLINE GoldPath gold_path_of(const ValuedScores<T>& scores, const LiveSteps<Rows>& steps) {
  const auto tag_at = [&](int64_t step) { return static_cast<int>(scores.layout.labels[steps.rows(step)]); };
  GoldPath gold{0, 0};
  const auto add_move = [&](int row, int to) {
    gold.score += scores.move_score(row, to);
    gold.value += scores.move_value(row, to);
  };
  for (int64_t step = Team::rank(); step < steps.count; step += Team::size()) {
    gold.score += scores.step_score(steps.rows(step), tag_at(step));
    gold.value += scores.step_value(steps.rows(step), tag_at(step));
    add_move(step == 0 ? kStartRow : kFirstMoveRow + tag_at(step - 1), tag_at(step));
    if (step == steps.count - 1) add_move(kEndRow, tag_at(step));
  }
  return {Team::sum(gold.score), Team::sum(gold.value)};
}

/// Where a sequence's slopes go.
template <class T>
struct Slopes {
  T* of_steps;       ///< A row for each live step. Null if no slopes are wanted.
  double* of_moves;  ///< They are added here, by `to` and then `from`, unless it is null.
  int64_t moves_stride;
  double weight;
  double offset;
};

/// The whole team makes each call.
template <class Team, class T, PathValue kValue, class Rows>
class LogCovariances {
 public:
  OPDOCK_KERNEL_INLINE LogCovariances(const CovarianceRequest<T>& request, const LogProductModel& model,
                                      const LogHistory& history, double* rows, const LiveSteps<Rows>& steps,
                                      const Slopes<T>& slopes)
      : request_(request), sweeps_(request, model, history, rows), steps_(steps), slopes_(slopes) {}

  /// Returns the mean. A sequence whose labelled paths are all forbidden has a mean and slopes of 0.
  OPDOCK_KERNEL_INLINE double run(bool is_partial) const {
    if (slopes_.of_steps) fill_steps(0);
    double mean = 0;
    if (kValue == PathValue::given && request_.layout.labelled && !is_partial) {
      const GoldPath gold = gold_path_of<Team>(request_, steps_);
      if (gold.score == -kInfinity<double>) return 0;
      mean = -gold.value;
    }
    for (int paths = is_partial ? kLabelledPaths : kAllPaths; paths >= kAllPaths; --paths) {
      const ForwardResult result = sweeps_.forward(steps_, static_cast<Paths>(paths));
      if (result.is_forbidden()) return 0;
      const double sign = paths == kAllPaths ? 1 : -1;
      mean += std::isfinite(result.log_partition) ? sign * result.mean : kNaN<double>;
      if (slopes_.of_steps) add_slopes(result, sign * slopes_.weight);
      Team::sync();
    }
    return mean;
  }

 private:
  // Each thread has the same tags here as in the sweeps.
  OPDOCK_KERNEL_INLINE void fill_steps(T slope) const {
    for (int64_t step = 0; step < steps_.count; ++step)
      sweeps_.step().for_each_tag([&](int tag) OPDOCK_INLINE_LAMBDA { slope_at(step, tag) = slope; });
  }
  OPDOCK_KERNEL_INLINE T& slope_at(int64_t step, int tag) const {
    return slopes_.of_steps[step * request_.layout.tags + tag];
  }

  OPDOCK_KERNEL_INLINE void add_slopes(const ForwardResult& result, double weight) const {
    if (std::isfinite(result.log_partition) && std::isfinite(result.mean)) {
      sweeps_.backward(steps_.count, result.end, weight, slopes_.offset, slopes_.of_moves, slopes_.moves_stride,
                       [&](int64_t step, int tag, double /*marginal*/, double slope)
                           OPDOCK_INLINE_LAMBDA { slope_at(step, tag) = static_cast<T>(slope_at(step, tag) + slope); });
    } else if (!request_.spares_infinite || !std::isinf(result.mean)) {
      fill_steps(kNaN<T>);
      for (int to = 0; slopes_.of_moves && to < request_.layout.tags; ++to) {
        sweeps_.step().for_each_vector([&](int at) OPDOCK_INLINE_LAMBDA {
          add_doubles(kNaN<double>, slopes_.of_moves + to * slopes_.moves_stride + at);
        });
      }
    }
  }

  const CovarianceRequest<T>& request_;
  LogProductSweeps<Team, T, kValue> sweeps_;
  LiveSteps<Rows> steps_;
  Slopes<T> slopes_;
};

OPDOCK_KERNELS_END
