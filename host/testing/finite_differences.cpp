// Checks a gradient op against the slopes of its op.
#include <opdock/testing.h>

#include <cmath>

#include "core/fail.h"
#include "testing/comparisons.h"

namespace opdock::testing {
namespace {

// The sum of each output times its upstream gradient. The gradient op claims to give its slopes.
class WeightedOutputs {
 public:
  WeightedOutputs(const Op& op, const Tensors& inputs, const Attributes& attributes, const CallOptions& target)
      : op_(op),
        inputs_(inputs),
        attributes_(attributes),
        target_(target),
        names_(all_outputs(op, inputs, attributes)),
        outputs_(op.call(inputs, attributes, names_, target)),
        read_by_gradient_(gradient_inputs(op, inputs, outputs_)) {}

  Tensors claimed_slopes() const {
    const Op gradient = op_.gradient().value();
    return gradient.call(read_by_gradient_, attributes_for(gradient.schema(), attributes_), {}, target_);
  }

  double slope(const std::string& input, int64_t at, double step) const {
    Tensors moved = inputs_;
    Tensor& tensor = moved.at(input);
    std::vector<double> elements = tensor.to_doubles();
    elements[at] += step;
    tensor = Tensor::of(tensor.shape(), elements).as(tensor.dtype());

    double change = 0;
    for (const auto& [name, output] : op_.call(moved, attributes_, names_, target_)) {
      if (!op_.gradient_wiring()->upstreams[index_of(op_.schema().outputs, name)]) continue;
      const std::vector<double> from = outputs_.at(name).to_doubles();
      const std::vector<double> to = output.to_doubles();
      const std::vector<double> weights = read_by_gradient_.at(gradient_name(name)).to_doubles();
      for (size_t each = 0; each < to.size(); ++each)
        change += to[each] == from[each] ? 0 : (to[each] - from[each]) * weights[each];
    }
    return change / step;
  }

 private:
  const Op& op_;
  const Tensors& inputs_;
  const Attributes& attributes_;
  const CallOptions& target_;
  std::vector<std::string> names_;
  Tensors outputs_;
  Tensors read_by_gradient_;
};

// Gives the measured slope, if it rules out the claimed one.
std::optional<double> contradiction(const WeightedOutputs& sum, const std::string& input, int64_t at, bool precise,
                                    double claimed) {
  const double step = precise ? 1e-6 : 1e-2;
  const double tolerance = precise ? 1e-5 : 2e-2;
  const double rising = sum.slope(input, at, step);
  const double falling = sum.slope(input, at, -step);
  const double slope = (rising + falling) / 2;
  // At the edge of the op's domain there is none to compare with. At a kink, any between the two sides is right.
  if (!std::isfinite(slope)) return std::nullopt;
  if (std::abs(claimed - slope) <= std::abs(rising - falling) / 2 + tolerance * (1 + std::abs(slope)))
    return std::nullopt;

  // Where large terms cancel, their rounding spoils a short step.
  if (precise) {
    constexpr double kLongStep = 1e-4;
    const double coarse = (sum.slope(input, at, kLongStep) + sum.slope(input, at, -kLongStep)) / 2;
    if (std::abs(claimed - coarse) <= tolerance * (1 + std::abs(coarse))) return std::nullopt;
  }

  // Across a jump or near a pole, what is measured follows the step.
  constexpr double kLonger = 4;
  const auto holds = [&](double near, double far) { return std::abs(far - near) <= (1 + std::abs(near)) / kLonger; };
  const bool is_steady =
      holds(rising, sum.slope(input, at, kLonger * step)) && holds(falling, sum.slope(input, at, -kLonger * step));
  return is_steady ? std::optional(slope) : std::nullopt;
}

}  // namespace

std::string gradient_error(const Op& op, const Tensors& inputs, const Attributes& attributes,
                           const CallOptions& target) {
  constexpr int64_t kMostProbes = 48;
  if (!op.gradient()) return op.schema().name + " has no gradient op";
  const WeightedOutputs sum(op, inputs, attributes, target);
  const Tensors slopes = sum.claimed_slopes();
  for (const auto& [name, input] : inputs) {
    if (!slopes.contains(gradient_name(name))) continue;
    const std::vector<double> claimed = slopes.at(gradient_name(name)).to_doubles();
    for (int64_t at = 0; at < input.size(); at += (input.size() / kMostProbes) | 1) {
      if (const auto slope = contradiction(sum, name, at, input.dtype() == DType::float64, claimed[at])) {
        return fmt::format(
            "{}[{}] is {:.7g}, but finite differences give {:.7g}, both with a random upstream gradient{}",
            gradient_name(name), at, claimed[at], *slope, inputs_at(inputs, input.shape(), at));
      }
    }
  }
  return {};
}

std::string second_derivative_error(const Op& op, const Tensors& inputs, const Attributes& attributes,
                                    const CallOptions& target) {
  const std::optional<Op> gradient = op.gradient();
  if (!gradient) return op.schema().name + " has no gradient op";
  return gradient_error(*gradient, gradient_inputs(op, inputs, attributes, target),
                        attributes_for(gradient->schema(), attributes), target);
}

}  // namespace opdock::testing
