// Checks of an op against itself.
#include <opdock/testing.h>

#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/wording.h"
#include "plugins/examples.h"
#include "plugins/inference.h"
#include "testing/gradient_inputs.h"

namespace opdock::testing {
namespace {

constexpr double kFloat64Tolerance = 1e-9;

bool has_kernel(const Op& op, DeviceKind device, DType dtype) {
  return std::ranges::any_of(op.schema().kernels, [&](const KernelSchema& kernel) {
    return kernel.device == device && kernel.dtype == dtype;
  });
}

// The sum of each output times its upstream gradient, whose derivatives the gradient op claims to give.
double weighted_total(const Tensors& outputs, const Tensors& upstream) {
  double total = 0;
  for (const auto& [name, output] : outputs) {
    const auto weights = upstream.find(gradient_name(name));
    if (weights == upstream.end()) continue;
    const std::vector<double> values = output.to_doubles();
    const std::vector<double> factors = weights->second.to_doubles();
    for (size_t at = 0; at < values.size(); ++at) total += values[at] * factors[at];
  }
  return total;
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

std::string disagreement_in(DType dtype, const Op& op, const Tensors& inputs, const Attributes& attributes,
                            double tolerance) {
  constexpr int kSeveralThreads = 3;
  const std::vector<CallOptions> targets = every_target(op);
  const DType exact = has_kernel(op, DeviceKind::cpu, DType::float64) ? DType::float64 : DType::float32;
  const Tensors rounded = inputs_as(op.schema(), inputs, dtype);
  const Tensors want = values_and_gradients(op, inputs_as(op.schema(), rounded, exact), attributes, targets.at(0));
  for (CallOptions target : targets) {
    if (!has_kernel(op, target.device.kind, dtype)) continue;
    const std::string place = fmt::format("{} {}", text_of(target), name_of(dtype));
    const Tensors got = values_and_gradients(op, rounded, attributes, target);
    std::string found = difference_within_rounding(got, want, dtype == DType::float64 ? kFloat64Tolerance : tolerance);
    if (!found.empty()) return fmt::format("on {}, {} as on {} {}", place, found, text_of(targets[0]), name_of(exact));
    if (!target.device.is_cpu()) continue;
    target.threads = kSeveralThreads;
    found = difference_in_bits(values_and_gradients(op, rounded, attributes, target), got);
    if (!found.empty()) return fmt::format("on {}, between 1 and {} threads, {}", place, kSeveralThreads, found);
  }
  return {};
}

}  // namespace

std::vector<std::string> all_outputs(const Op& op, const Tensors& inputs, const Attributes& attributes) {
  PortTypes types;
  for (const PortSchema& port : op.schema().inputs)
    types.push_back(inputs.contains(port.name) ? &inputs.at(port.name).type() : nullptr);
  const auto inferred = within(op.title(), [&] { return infer(op, types, BoundAttributes(op.schema(), attributes)); });
  std::vector<std::string> names;
  for (size_t port = 0; port < inferred.size(); ++port) {
    if (inferred[port]) names.push_back(op.schema().outputs[port].name);
  }
  return names;
}

Tensors gradient_inputs(const Op& op, const Tensors& inputs, const Tensors& outputs) {
  Tensors all;
  for (const PortSchema& port : op.gradient().value().schema().inputs) {
    const std::optional<std::string> subject = gradient_subject(port.name);
    if (inputs.contains(port.name)) {
      all[port.name] = inputs.at(port.name);
    } else if (const auto output = outputs.find(subject.value_or(port.name)); output != outputs.end()) {
      const Tensor& value = output->second;
      all[port.name] =
          subject ? random_uniform(value.shape(), all.size(), 0.5, 1.5).as(DType::bfloat16).as(value.dtype()) : value;
    }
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
      const auto total_with = [&, name = name, &input = input](double change) {
        std::vector<double> elements = input.to_doubles();
        elements[at] += change;
        Tensors moved = inputs;
        moved[name] = Tensor::of(input.shape(), elements).as(input.dtype());
        return weighted_total(op.call(moved, attributes, {}, target), upstream);
      };
      const double slope = (total_with(step) - total_with(-step)) / (2 * step);
      if (std::abs(claimed[at] - slope) <= tolerance * (1 + std::abs(slope))) continue;
      return fmt::format("{}[{}] is {:.7g}, but finite differences give {:.7g}", gradient_name(name), at, claimed[at],
                         slope);
    }
  }
  return {};
}

std::string disagreement(const Op& op, const Tensors& inputs, const Attributes& attributes, double tolerance) {
  for (const DType dtype : op.schema().inputs[0].dtypes) {
    if (!has_kernel(op, DeviceKind::cpu, dtype)) continue;
    std::string found = disagreement_in(dtype, op, inputs, attributes, tolerance);
    if (!found.empty()) return found;
  }
  return {};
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
