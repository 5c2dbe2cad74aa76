#include "load/examples.h"

#include <cmath>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

// An example's inputs are rounded too, and a formula may magnify that.
constexpr double kRoundingsAllowed = 16;

DType nearest_dtype(const PortSchema& port, DType wanted, DType given) {
  if (is_floating(wanted) == is_floating(given) && given != DType::boolean && port.takes(wanted)) return wanted;
  if (is_floating(given) && port.takes(DType::float32)) return DType::float32;
  return port.takes(given) ? given : port.dtypes[0];
}

}  // namespace

double rounding_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return 0x1p-23;
    case DType::float64: return 0x1p-52;
    case DType::float16: return 0x1p-10;
    case DType::bfloat16: return 0x1p-7;
    default: return 0;
  }
}

std::optional<std::string> first_difference(const Tensor& got, const Tensor& want, double tolerance, double floor) {
  if (got.shape() != want.shape())
    return fmt::format(" has shape {}, not {}", text_of(got.shape()), text_of(want.shape()));
  if (!is_floating(got.dtype())) tolerance = 0;
  const std::vector<double> gotten = got.to_doubles();
  const std::vector<double> wanted = want.to_doubles();
  for (size_t at = 0; at < wanted.size(); ++at) {
    const double a = gotten[at];
    const double b = wanted[at];
    const bool close = std::isfinite(b) && std::abs(a - b) <= tolerance * (floor + std::abs(b));
    if (!close && a != b && !(std::isnan(a) && std::isnan(b)))
      return fmt::format("[{}] is {:.9g}, not {:.9g}", at, a, b);
  }
  return std::nullopt;
}

Tensors inputs_as(const OpSchema& op, const Tensors& inputs, DType dtype) {
  Tensors converted;
  for (const auto& [name, tensor] : inputs) {
    const int port = index_of(op.inputs, name);
    if (port >= 0) converted[name] = tensor.as(nearest_dtype(op.inputs[port], dtype, tensor.dtype()));
  }
  return converted;
}

std::string text_of(const KernelSchema& kernel) {
  if (kernel.device != DeviceKind::cpu) return fmt::format("cuda {}", name_of(kernel.dtype));
  return fmt::format("cpu {} {}", name_of(kernel.dtype), name_of(kernel.isa));
}

void run_examples(const Op& op, const KernelSchema& kernel, Device device) {
  for (const Example& example : op.schema().examples) {
    within(fmt::format("{} ({}) fails its example {}", op.schema().name, text_of(kernel), in_quotes(example.doc)), [&] {
      const Tensors got = op.call(inputs_as(op.schema(), example.inputs, kernel.dtype), example.attributes,
                                  keys_of(example.outputs), {.device = device, .isa = kernel.isa});
      std::string differences;
      for (const auto& [name, want] : example.outputs) {
        const double rounding = std::max(rounding_of(kernel.dtype), rounding_of(got.at(name).dtype()));
        const auto difference =
            first_difference(got.at(name), want, std::max(example.tolerance, kRoundingsAllowed * rounding));
        if (difference) differences += fmt::format("{}{}{}", differences.empty() ? "" : ", and ", name, *difference);
      }
      if (!differences.empty()) fail(ErrorKind::plugin_failure, "wrong answer: {}", differences);
    });
  }
}

}  // namespace opdock
