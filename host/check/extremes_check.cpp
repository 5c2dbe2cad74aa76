// Random inputs never reach the values at which a formula overflows, cancels or divides by zero. These do.
#include <opdock/testing.h>

#include <cmath>

#include "check/checks.h"
#include "core/fail.h"
#include "core/wording.h"
#include "load/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

struct Extreme {
  double value;
  bool must_hold;  ///< Few formulas hold where float32 cannot square a number, so a difference there is only noted.
};
constexpr Extreme kExtremes[] = {{0, true},        {1e-10, true},  {100, true},  {1e4, true},
                                 {HUGE_VAL, true}, {1e-30, false}, {1e20, false}};

// An input that has a range is given its ends instead.
Sample with_extreme(Sample sample, const std::vector<std::string>& inputs, double value, size_t stride) {
  for (auto& [name, tensor] : sample.inputs) {
    const auto range = sample.ranges.find(name);
    const bool has_range = range != sample.ranges.end();
    if (!is_floating(tensor.dtype()) || (!has_range && std::ranges::count(inputs, name) == 0)) continue;
    std::vector<double> elements = tensor.to_doubles();
    for (size_t at = 0; at < elements.size(); at += stride) {
      if (!has_range) elements[at] = value;
      if (has_range && at / stride % 3 != 2)
        elements[at] = at / stride % 3 == 0 ? range->second.low : range->second.high;
    }
    tensor = Tensor::of(tensor.shape(), elements);
  }
  sample.name = inputs.empty() ? fmt::format("the ends of each range in {}", sample.name)
                               : fmt::format("{} at {} element of {}, in {}", value,
                                             stride == 1 ? "every" : "every third", listed(inputs), sample.name);
  return sample;
}

// A value at every element makes ties, within an input and between inputs.
std::vector<Sample> extremes_of(const Sample& sample, double size) {
  std::vector<std::string> unbounded;
  for (const auto& [name, tensor] : sample.inputs) {
    if (is_floating(tensor.dtype()) && !sample.ranges.contains(name)) unbounded.push_back(name);
  }
  std::vector<std::vector<std::string>> groups;
  if (unbounded.size() > 1 || (unbounded.empty() && size == 0)) groups.push_back(unbounded);
  for (const std::string& name : unbounded) groups.push_back({name});

  std::vector<Sample> samples;
  for (const auto& group : groups) {
    for (const size_t stride : {3, 1}) {
      samples.push_back(with_extreme(sample, group, size, stride));
      if (size != 0) samples.push_back(with_extreme(sample, group, -size, stride));
    }
  }
  return samples;
}

// The op's own float64, on inputs that float32 holds.
class Reference {
 public:
  Reference(const Op& op, const Tensors& rounded, const Attributes& attributes)
      : inputs_(inputs_as(op.schema(), rounded, DType::float64)) {
    results_ = testing::values_and_gradients(op, inputs_, attributes);
    for (const uint64_t seed : {1, 2}) {
      for (const auto& [name, moved] : testing::values_and_gradients(op, jittered(inputs_, seed), attributes)) {
        std::vector<double> changes = moved.to_doubles();
        std::ranges::transform(changes, results_.at(name).to_doubles(), changes.begin(), std::minus());
        sensitivities_[name] =
            std::max(sensitivities_[name], testing::largest_finite(Tensor::of(moved.shape(), changes)));
      }
    }
  }

  /// Where float64 itself gives no number from finite inputs, there is nothing to compare with.
  std::string difference(const Tensors& got, bool has_infinite_inputs) const {
    constexpr double kTolerance = 1e-2;  // This check looks for lost results, not for lost digits.
    constexpr double kNearOverflow = 1e30;
    for (const auto& [name, tensor] : results_) {
      if (!is_floating(tensor.dtype())) continue;  // Rounding may break a tie either way.
      const double floor = testing::error_floor(name, tensor);
      const std::vector<double> wanted = tensor.to_doubles();
      const std::vector<double> gotten = got.at(name).to_doubles();
      for (size_t at = 0; at < wanted.size(); ++at) {
        const double want = wanted[at];
        const bool agrees =
            std::abs(want) < kNearOverflow
                ? std::abs(gotten[at] - want) <= kTolerance * (floor + std::abs(want)) + sensitivities_.at(name)
                : !has_infinite_inputs || std::isfinite(want) || !std::isfinite(gotten[at]);
        if (!agrees)
          return fmt::format("{}[{}] is {:.7g}, but its float64 gives {:.7g}{}", name, at, gotten[at], want,
                             testing::inputs_at(inputs_, tensor.shape(), static_cast<int64_t>(at)));
      }
    }
    return {};
  }

  std::string first_nan() const {
    for (const auto& [name, tensor] : results_) {
      const std::vector<double> values = tensor.to_doubles();
      const auto found = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
      if (found != values.end()) return fmt::format("{}[{}] is NaN in float64 too", name, found - values.begin());
    }
    return {};
  }

 private:
  // What a few roundings of the inputs change, no float32 formula can be blamed for.
  static Tensors jittered(Tensors inputs, uint64_t seed) {
    const double reach = 8 * rounding_of(DType::float32);
    for (auto& [name, tensor] : inputs) {
      if (tensor.dtype() != DType::float64) continue;
      const Tensor factors = testing::random_uniform(tensor.shape(), seed += 2, 1 - reach, 1 + reach);
      std::vector<double> elements = tensor.to_doubles();
      std::ranges::transform(elements, factors.to_doubles(), elements.begin(), std::multiplies());
      tensor = Tensor::of(tensor.shape(), elements);
    }
    return inputs;
  }

  Tensors inputs_;
  Tensors results_;
  std::map<std::string, double, std::less<>> sensitivities_;
};

struct Outcome {
  std::string fault;
  std::string doubt;
};

Outcome try_extreme(const Op& op, const Sample& sample, double size) {
  const Tensors rounded = inputs_as(op.schema(), sample.inputs, DType::float32);
  std::optional<Reference> reference;
  // An op may refuse such values.
  testing::error_of([&] { reference.emplace(op, rounded, sample.attributes); });
  if (!reference) return {};

  for (const CallOptions& target : testing::every_target(op)) {
    if (!testing::has_kernel(op, target.device.kind, DType::float32)) continue;
    const std::string found =
        reference->difference(testing::values_and_gradients(op, rounded, sample.attributes, target), std::isinf(size));
    if (!found.empty()) return {fmt::format("on {} float32, {}", testing::text_of(target), found), ""};
  }
  if (size == 0 && op.gradient()) {
    std::string found = testing::gradient_error(op, inputs_as(op.schema(), rounded, DType::float64), sample.attributes);
    if (!found.empty()) return {std::move(found), ""};
  }
  return {"", std::isinf(size) ? "" : reference->first_nan()};
}

// Several, so that optional inputs and attributes vary.
std::vector<Sample> ordinary_samples(const Op& op) {
  std::vector<Sample> samples;
  for (const int64_t size : {19, 37, 70}) {
    if (std::optional<Sample> sample = random_sample(op, size, size)) samples.push_back(std::move(*sample));
  }
  return samples.empty() ? samples_of(op) : samples;
}

}  // namespace

Verdict check_extremes(const Op& op) {
  if (!testing::has_kernel(op, DeviceKind::cpu, DType::float32) || testing::exact_dtype(op) != DType::float64)
    return {Status::skipped, "it needs both float32 and float64 kernels, to compare them"};
  const std::vector<Sample> ordinary = ordinary_samples(op);
  std::string note;
  for (const Extreme extreme : kExtremes) {
    std::vector<Sample> samples;
    for (const Sample& sample : ordinary)
      std::ranges::move(extremes_of(sample, extreme.value), std::back_inserter(samples));
    if (samples.empty() && !ordinary.empty()) continue;
    const Verdict verdict = on_each_sample(
        samples,
        "use a form in which no step overflows, underflows or cancels, such as softplus(x) for log(1 + exp(x)), "
        "expm1(x) for exp(x) - 1, or a small floor under what goes into a division or a logarithm",
        [&](const Sample& sample) {
          const auto [fault, doubt] = try_extreme(op, sample, extreme.value);
          if (extreme.must_hold && !fault.empty()) return fault;
          if (note.empty() && !(fault + doubt).empty()) note = fmt::format("with {}: {}", sample.name, fault + doubt);
          return std::string();
        });
    if (verdict.status != Status::passed) return verdict;
  }
  return {note.empty() ? Status::passed : Status::noted, note};
}

}  // namespace opdock::check
