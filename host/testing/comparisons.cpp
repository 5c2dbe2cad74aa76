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

std::string difference_within_rounding(const Tensors& got, const Tensors& want, double tolerance) {
  for (const auto& [name, tensor] : got) {
    const double floor = error_floor(name, want.at(name));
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

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  for (const double value : tensor.to_doubles())
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

std::string inputs_at(const Tensors& inputs, const Shape& shape, int64_t at) {
  std::vector<std::string> values;
  for (const auto& [name, tensor] : inputs) {
    if (tensor.shape() == shape) values.push_back(fmt::format("{} is {:.7g}", name, tensor.to_doubles()[at]));
  }
  return values.empty() ? "" : ", where " + listed(values);
}

// A gradient may be a sum whose terms cancel, so its error goes with its largest element.
double error_floor(std::string_view name, const Tensor& wanted) {
  return name.find(kGradientSuffix) != std::string_view::npos ? std::max(1.0, largest_finite(wanted)) : 1;
}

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

Tensors gradient_inputs(const Op& op, const Tensors& inputs, const Attributes& attributes, const CallOptions& target) {
  return gradient_inputs(op, inputs, op.call(inputs, attributes, all_outputs(op, inputs, attributes), target));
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
  const std::optional<Op> gradient = op.gradient();
  return failure.empty() && gradient && !gradient->schema().is_second_derivative ? example_failure(*gradient) : failure;
}

}  // namespace opdock::testing
