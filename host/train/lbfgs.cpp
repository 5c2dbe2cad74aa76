// Limited-memory BFGS over all examples, with a bisecting search for the weak Wolfe conditions.
//
// With an L1 penalty it is OWL-QN (Andrew and Gao, 2007): no weight crosses 0 within a step, so many come to rest
// there.
#include <cmath>
#include <deque>

#include "train/free_vector.h"
#include "train/optimiser.h"

namespace opdock {
namespace {

using Vector = FreeVector::Vector;

constexpr double kEnoughDecrease = 1e-4;
constexpr double kEnoughFlattening = 0.9;
// One short step proves little on a badly scaled problem.
constexpr int kStallsToStop = 5;

struct Point {
  Vector at;
  double value = 0;
  Vector gradient{};  ///< Without the L1 penalty's.
  Vector steepest{};  ///< With it. At 0, that is the subgradient nearest to 0.
};

class Lbfgs final : public Optimiser {
 public:
  Lbfgs(Objective& objective, const Examples& examples, const OptimiserOptions& options)
      : objective_(objective),
        examples_(examples),
        options_(options),
        free_(objective),
        has_l1_(std::ranges::any_of(objective.parameters(), [](const Parameter& each) { return each.l1 > 0; })),
        now_(evaluate(free_.weights())),
        values_{now_.value} {
    if (std::isfinite(now_.value)) return;
    const std::string place = objective.locate_infinite_loss(examples);
    fail("the loss is {} before the first step{}{}", now_.value, place.empty() ? "" : ": ", place);
  }

  std::optional<double> step(const Pulse& pulse) override {
    std::optional<Point> next = has_converged() ? std::nullopt : search(direction(), pulse);
    free_.set_weights(next ? next->at : now_.at);
    if (!next) return std::nullopt;
    Move move{next->at - now_.at, next->gradient - now_.gradient};
    move.curvature = move.step.dot(move.change);
    if (move.curvature > 0) moves_.push_back(std::move(move));
    if (std::ssize(moves_) > options_.memories) moves_.pop_front();
    now_ = std::move(*next);
    values_.push_back(now_.value);
    return now_.value;
  }

  bool has_converged() const override {
    if (steepest(now_).norm() <= options_.gradient_tolerance * std::max(now_.at.norm(), 1.0)) return true;
    const auto gains_little = [&](int64_t ago, int64_t steps) {
      return std::ssize(values_) > ago + steps && values_.end()[-1 - ago - steps] - values_.end()[-1 - ago] <=
                                                      options_.tolerance * std::abs(values_.end()[-1 - ago]);
    };
    if (options_.period > 0) return gains_little(0, options_.period);
    int stalls = 0;
    while (stalls < kStallsToStop && gains_little(stalls, 1)) ++stalls;
    return stalls == kStallsToStop;
  }

 private:
  struct Move {
    Vector step;
    Vector change;  ///< Of the gradient.
    double curvature = 0;
  };

  const Vector& steepest(const Point& point) const { return has_l1_ ? point.steepest : point.gradient; }

  Point evaluate(Vector at) {
    free_.set_weights(at);
    Point point{std::move(at)};
    examples_.for_each_batch([&](const Examples& batch) { point.value += objective_.add_gradients(batch); });
    point.gradient = free_.take_gradient();
    point.steepest.resize(has_l1_ ? point.at.size() : 0);
    free_.for_each_parameter([&](const Parameter& parameter, auto place) {
      const auto weights = point.at(place).array();
      auto slopes = point.gradient(place).array();
      point.value += parameter.l2 / 2 * weights.square().sum() + parameter.l1 * weights.abs().sum();
      slopes += parameter.l2 * weights;
      if (!has_l1_) return;
      const double l1 = parameter.l1;
      point.steepest(place) = (weights == 0).select(slopes - slopes.min(l1).max(-l1), slopes + l1 * weights.sign());
    });
    return point;
  }

  // The two-loop recursion.
  Vector direction() const {
    if (moves_.empty()) return -steepest(now_).normalized();
    Vector way = -steepest(now_);
    std::vector<double> shares(moves_.size());
    for (size_t index = moves_.size(); index-- > 0;) {
      shares[index] = moves_[index].step.dot(way) / moves_[index].curvature;
      way -= shares[index] * moves_[index].change;
    }
    way *= moves_.back().curvature / moves_.back().change.squaredNorm();
    for (size_t index = 0; index < moves_.size(); ++index)
      way += (shares[index] - moves_[index].change.dot(way) / moves_[index].curvature) * moves_[index].step;
    for_each_with_l1([&](auto place) {
      way(place) = (way(place).array() * now_.steepest(place).array() < 0).select(way(place), 0);
    });
    return way;
  }

  template <class Visit>
  void for_each_with_l1(const Visit& visit) const {
    free_.for_each_parameter([&](const Parameter& parameter, auto place) {
      if (parameter.l1 > 0) visit(place);
    });
  }

  Vector moved(const Vector& way, double length) const {
    Vector at = now_.at + length * way;
    for_each_with_l1(
        [&](auto place) { at(place) = (at(place).array() * now_.at(place).array() < 0).select(0, at(place)); });
    return at;
  }

  std::optional<Point> search(const Vector& way, const Pulse& pulse) {
    const double slope = steepest(now_).dot(way);
    std::optional<Point> lower;
    double too_short = 0;
    double too_long = HUGE_VAL;
    for (int trial = 0; trial < options_.trials && slope < 0 && pulse(0); ++trial) {
      const double length = std::isinf(too_long) ? std::max(4 * too_short, 1.0) : (too_short + too_long) / 2;
      // What is left to gain is below the objective's own rounding.
      if (trial > 0 && !std::isinf(too_long) && now_.value + length * slope == now_.value) break;
      Point tried = evaluate(moved(way, length));
      const double foreseen = has_l1_ ? now_.steepest.dot(tried.at - now_.at) : length * slope;
      if (!(tried.value <= now_.value + kEnoughDecrease * foreseen)) {
        too_long = length;
        continue;
      }
      lower = std::move(tried);
      if (has_l1_ || lower->gradient.dot(way) >= kEnoughFlattening * slope) break;
      too_short = length;
    }
    return lower;
  }

  Objective& objective_;
  const Examples& examples_;
  OptimiserOptions options_;
  FreeVector free_;
  bool has_l1_;
  Point now_;
  std::vector<double> values_;  ///< Of the objective, at the start and after each step.
  std::deque<Move> moves_;
};

}  // namespace

std::unique_ptr<Optimiser> lbfgs(Objective& objective, const Examples& examples, const OptimiserOptions& options) {
  return std::make_unique<Lbfgs>(objective, examples, options);
}

}  // namespace opdock
