// Limited-memory BFGS over all examples, with a bisecting search for the weak Wolfe conditions.
#include <cmath>
#include <deque>

#include "train/elements.h"
#include "train/optimiser.h"

namespace opdock {
namespace {

using Vector = Eigen::VectorXd;

constexpr size_t kRemembered = 10;
constexpr int kMostTrials = 50;
constexpr double kEnoughDecrease = 1e-4;
constexpr double kEnoughFlattening = 0.9;
// One short step proves little on a badly scaled problem.
constexpr int kStallsToStop = 5;

struct Point {
  Vector at;
  Vector gradient{};
  double value = NAN;
};

class Lbfgs final : public Optimiser {
 public:
  Lbfgs(Objective& objective, const Examples& examples, double tolerance)
      : objective_(objective), examples_(examples), tolerance_(tolerance), now_(evaluate(read_parameters())) {
    if (std::isfinite(now_.value)) return;
    const std::string place = objective.locate_infinite_loss(examples);
    fail("the loss is {} before the first step{}{}", now_.value, place.empty() ? "" : ": ", place);
  }

  std::optional<double> step(const Pulse& pulse) override {
    std::optional<Point> next = stalls_ < kStallsToStop ? search(direction(), pulse) : std::nullopt;
    write_parameters(next ? next->at : now_.at);
    if (!next) return std::nullopt;
    Move move{next->at - now_.at, next->gradient - now_.gradient};
    move.curvature = move.step.dot(move.change);
    if (move.curvature > 0) moves_.push_back(std::move(move));
    if (moves_.size() > kRemembered) moves_.pop_front();
    stalls_ = now_.value - next->value <= tolerance_ * std::abs(next->value) ? stalls_ + 1 : 0;
    now_ = std::move(*next);
    return now_.value;
  }

 private:
  struct Move {
    Vector step;
    Vector change;  ///< Of the gradient.
    double curvature = 0;
  };

  // Calls visit(the parameter's number, where its elements start in a Vector, how many there are).
  template <class Visit>
  int64_t for_each_parameter(const Visit& visit) const {
    int64_t first = 0;
    for (size_t index = 0; index < objective_.parameters().size(); ++index) {
      const int64_t size = objective_.parameters()[index].value.size();
      visit(index, std::exchange(first, first + size), size);
    }
    return first;
  }

  Vector read_parameters() const {
    Vector at(for_each_parameter([](size_t /*index*/, int64_t /*first*/, int64_t /*size*/) {}));
    for_each_parameter([&](size_t index, int64_t first, int64_t size) {
      visit_elements(objective_.parameters()[index].value,
                     [&](const auto& weights) { at.segment(first, size) = weights.template cast<double>(); });
    });
    return at;
  }

  void write_parameters(const Vector& at) const {
    for_each_parameter([&](size_t index, int64_t first, int64_t size) {
      visit_elements(objective_.parameters()[index].value, [&]<class Array>(Array weights) {
        weights = at.segment(first, size).cast<typename Array::Scalar>();
      });
    });
  }

  Point evaluate(const Vector& at) {
    write_parameters(at);
    Point point{at, Vector(at.size()), objective_.penalty()};
    examples_.for_each_batch([&](const Examples& batch) { point.value += objective_.add_gradients(batch); });
    for_each_parameter([&](size_t index, int64_t first, int64_t size) {
      visit_elements(objective_.gradients()[index], [&](auto sums) {
        point.gradient.segment(first, size) =
            sums.template cast<double>().matrix() + objective_.parameters()[index].l2 * at.segment(first, size);
        sums.setZero();
      });
    });
    return point;
  }

  // The two-loop recursion.
  Vector direction() const {
    if (moves_.empty()) return -now_.gradient.normalized();
    Vector way = -now_.gradient;
    std::vector<double> shares(moves_.size());
    for (size_t index = moves_.size(); index-- > 0;) {
      shares[index] = moves_[index].step.dot(way) / moves_[index].curvature;
      way -= shares[index] * moves_[index].change;
    }
    way *= moves_.back().curvature / moves_.back().change.squaredNorm();
    for (size_t index = 0; index < moves_.size(); ++index)
      way += (shares[index] - moves_[index].change.dot(way) / moves_[index].curvature) * moves_[index].step;
    return way;
  }

  std::optional<Point> search(const Vector& way, const Pulse& pulse) {
    const double slope = now_.gradient.dot(way);
    std::optional<Point> lower;
    double too_short = 0;
    double too_long = HUGE_VAL;
    for (int trial = 0; trial < kMostTrials && slope < 0 && pulse(0); ++trial) {
      const double length = std::isinf(too_long) ? std::max(4 * too_short, 1.0) : (too_short + too_long) / 2;
      // What is left to gain is below the objective's own rounding.
      if (trial > 0 && !std::isinf(too_long) && now_.value + length * slope == now_.value) break;
      Point tried = evaluate(now_.at + length * way);
      if (!(tried.value <= now_.value + kEnoughDecrease * length * slope)) {
        too_long = length;
        continue;
      }
      lower = std::move(tried);
      if (lower->gradient.dot(way) >= kEnoughFlattening * slope) break;
      too_short = length;
    }
    return lower;
  }

  Objective& objective_;
  const Examples& examples_;
  double tolerance_;
  Point now_;
  std::deque<Move> moves_;
  int stalls_ = 0;
};

}  // namespace

std::unique_ptr<Optimiser> lbfgs(Objective& objective, const Examples& examples, const OptimiserOptions& options) {
  return std::make_unique<Lbfgs>(objective, examples, options.tolerance);
}

}  // namespace opdock
