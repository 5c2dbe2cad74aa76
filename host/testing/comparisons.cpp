// Checks of an op against itself.
#include "testing/comparisons.h"

#include <opdock/testing.h>

#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/wording.h"
#include "load/examples.h"

namespace opdock::testing {
namespace {

constexpr double kFloat64Tolerance = 1e-9;

// How much the sum of each output times its upstream gradient changes. The gradient op claims to give its slopes.
double weighted_change(const Tensors& before, const Tensors& after, const Tensors& upstream) {
  double change = 0;
  for (const auto& [name, output] : after) {
    const auto weights = upstream.find(gradient_name(name));
    if (weights == upstream.end()) continue;
    const std::vector<double> from = before.at(name).to_doubles();
    const std::vector<double> to = output.to_doubles();
    const std::vector<double> factors = weights->second.to_doubles();
    for (size_t at = 0; at < to.size(); ++at) change += to[at] == from[at] ? 0 : (to[at] - from[at]) * factors[at];
  }
  return change;
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  for (const double value : tensor.to_doubles())
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

std::string difference_within_rounding(const Tensors& got, const Tensors& want, double tolerance) {
  for (const auto& [name, tensor] : got) {
    // A gradient may be a sum whose terms cancel, so its error goes with its largest element.
    const double floor = gradient_subject(name) ? std::max(1.0, largest_finite(want.at(name))) : 1;
    if (const auto found = first_difference(tensor, want.at(name), tolerance + rounding_of(tensor.dtype()), floor))
      return name + *found;
  }
  return {};
}

// Returns what `find` first finds on any kernel, given the inputs in that kernel's dtype.
template <class Find>
std::string on_each_kernel(const Op& op, const Tensors& inputs, const Find& find) {
  for (const DType dtype : op.schema().inputs[0].dtypes) {
    const Tensors rounded = inputs_as(op.schema(), inputs, dtype);
    for (const CallOptions& target : every_target(op)) {
      const std::string found = has_kernel(op, target.device.kind, dtype) ? find(rounded, dtype, target) : "";
      if (!found.empty()) return fmt::format("on {} {}, {}", text_of(target), name_of(dtype), found);
    }
  }
  return {};
}

}  // namespace

bool has_kernel(const Op& op, DeviceKind device, DType dtype) {
  return std::ranges::any_of(op.schema().kernels, [&](const KernelSchema& kernel) {
    return kernel.device == device && kernel.dtype == dtype;
  });
}

DType exact_dtype(const Op& op) {
  for (const DType dtype : {DType::float64, DType::float32}) {
    if (has_kernel(op, DeviceKind::cpu, dtype)) return dtype;
  }
  return op.schema().inputs[0].dtypes[0];
}

std::string difference_between_kernels(const Op& op, const Tensors& inputs, const Attributes& attributes,
                                       double tolerance) {
  const DType exact = exact_dtype(op);
  const CallOptions lowest = every_target(op).at(0);
  std::map<DType, Tensors> wanted;
  return on_each_kernel(op, inputs, [&](const Tensors& rounded, DType dtype, const CallOptions& target) {
    if (!wanted.contains(dtype))
      wanted[dtype] = values_and_gradients(op, inputs_as(op.schema(), rounded, exact), attributes, lowest);
    const std::string found =
        difference_within_rounding(values_and_gradients(op, rounded, attributes, target), wanted[dtype],
                                   dtype == DType::float64 ? kFloat64Tolerance : tolerance);
    return found.empty() ? found : fmt::format("{} as on {} {}", found, text_of(lowest), name_of(exact));
  });
}

std::string difference_between_runs(const Op& op, const Tensors& inputs, const Attributes& attributes) {
  constexpr int kSeveralThreads = 3;
  return on_each_kernel(op, inputs, [&](const Tensors& rounded, DType /*dtype*/, CallOptions target) -> std::string {
    const Tensors first = values_and_gradients(op, rounded, attributes, target);
    for (const int threads : {1, kSeveralThreads}) {
      target.threads = threads;
      const std::string found = difference_in_bits(values_and_gradients(op, rounded, attributes, target), first);
      if (!found.empty()) return fmt::format("{} as {}", found, threads == 1 ? "in the run before" : "with one thread");
      if (!target.device.is_cpu()) break;
    }
    return {};
  });
}

std::vector<std::string> all_outputs(const Op& op, const Tensors& inputs, const Attributes& attributes) {
  const PortTypes types = input_types(op.schema(), inputs);
  const auto inferred = within(op.title(), [&] { return infer(op, types, BoundAttributes(op.schema(), attributes)); });
  std::vector<std::string> names;
  for (size_t port = 0; port < inferred.size(); ++port) {
    if (inferred[port]) names.push_back(op.schema().outputs[port].name);
  }
  return names;
}

Tensors gradient_inputs(const Op& op, const Tensors& inputs, const Tensors& outputs) {
  using Kind = GradientWiring::Source::Kind;
  const std::vector<PortSchema>& ports = op.gradient().value().schema().inputs;
  Tensors all;
  for (size_t port = 0; port < ports.size(); ++port) {
    const auto [kind, source] = op.gradient_wiring()->reads[port];
    const Tensors& given = kind == Kind::input ? inputs : outputs;
    const auto found = given.find((kind == Kind::input ? op.schema().inputs : op.schema().outputs)[source].name);
    if (found == given.end()) continue;
    const Tensor& value = found->second;
    all[ports[port].name] =
        kind == Kind::upstream
            ? random_uniform(value.shape(), all.size(), 0.5, 1.5).as(DType::bfloat16).as(value.dtype())
            : value;
  }
  return all;
}

Tensors values_and_gradients(const Op& op, const Tensors& inputs, const Attributes& attributes,
                             const CallOptions& target) {
  Tensors results = op.call(inputs, attributes, all_outputs(op, inputs, attributes), target);
  if (const std::optional<Op> gradient = op.gradient()) {
    for (const auto& [name, tensor] : gradient->call(gradient_inputs(op, inputs, results),
                                                     attributes_for(gradient->schema(), attributes), {}, target)) {
      results[results.contains(name) ? name + " of the gradient op" : name] = tensor;
    }
  }
  return results;
}

std::string difference(const Tensors& got, const Tensors& want, double tolerance, double floor) {
  for (const auto& [name, tensor] : want) {
    if (!got.contains(name)) return name + " is missing";
    if (const auto found = first_difference(got.at(name), tensor, tolerance, floor)) return name + *found;
  }
  return {};
}

std::string difference_in_bits(const Tensors& got, const Tensors& want) {
  for (const auto& [name, tensor] : want) {
    if (!got.contains(name) || got.at(name).type() != tensor.type()) return name + " is missing, or of another type";
    if (tensor.bytes() == 0 || std::memcmp(got.at(name).data(), tensor.data(), tensor.bytes()) == 0) continue;
    return name +
           first_difference(got.at(name), tensor, 0).value_or(" differs in the sign of a zero, or in a NaN's bits");
  }
  return {};
}

std::string gradient_error(const Op& op, const Tensors& inputs, const Attributes& attributes,
                           const CallOptions& target) {
  constexpr int64_t kMostProbes = 48;
  const Tensors results = values_and_gradients(op, inputs, attributes, target);
  const Tensors upstream = gradient_inputs(op, inputs, results);
  for (const auto& [name, input] : inputs) {
    if (!results.contains(gradient_name(name))) continue;
    const bool precise = input.dtype() == DType::float64;
    const double step = precise ? 1e-6 : 1e-2;
    const double tolerance = precise ? 1e-5 : 2e-2;
    const std::vector<double> claimed = results.at(gradient_name(name)).to_doubles();
    for (int64_t at = 0; at < input.size(); at += (input.size() / kMostProbes) | 1) {
      const auto change_with = [&, name = name, &input = input](double change) {
        std::vector<double> elements = input.to_doubles();
        elements[at] += change;
        Tensors moved = inputs;
        moved[name] = Tensor::of(input.shape(), elements).as(input.dtype());
        return weighted_change(results, op.call(moved, attributes, {}, target), upstream);
      };
      const double rising = change_with(step) / step;
      const double falling = change_with(-step) / -step;
      const double slope = (rising + falling) / 2;
      // At a kink, either side's slope is right. At the edge of the op's domain there is none to compare with.
      const auto matches = [&](double each) {
        return std::abs(claimed[at] - each) <= tolerance * (1 + std::abs(each));
      };
      if (!std::isfinite(slope) || matches(slope) || matches(rising) || matches(falling)) continue;
      return fmt::format("{}[{}] is {:.7g}, but finite differences give {:.7g}, both with a random upstream gradient",
                         gradient_name(name), at, claimed[at], slope);
    }
  }
  return {};
}

std::string disagreement(const Op& op, const Tensors& inputs, const Attributes& attributes, double tolerance) {
  const std::string found = difference_between_kernels(op, inputs, attributes, tolerance);
  return found.empty() ? difference_between_runs(op, inputs, attributes) : found;
}

std::string example_failure(const Op& op) {
  if (op.schema().examples.empty()) return op.schema().name + " has no examples";
  const std::string failure = error_of([&] {
    for (const KernelSchema& kernel : op.schema().kernels) {
      const Device device{kernel.device};
      if (kernel.isa <= best_isa() && why_unavailable(device).empty()) run_examples(op, kernel, device);
    }
  });
  return failure.empty() && op.gradient() ? example_failure(op.gradient().value()) : failure;
}

}  // namespace opdock::testing
