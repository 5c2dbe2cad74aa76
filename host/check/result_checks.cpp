// Checks of what an op answers.
#include <opdock/testing.h>

#include <future>

#include "call/plugin.h"
#include "check/checks.h"
#include "core/fail.h"
#include "load/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

constexpr int64_t kLargestForDifferences = 1001;
constexpr double kFloat32Tolerance = 1e-4;

Tensors exact_inputs(const Op& op, const Sample& sample) {
  return inputs_as(op.schema(), sample.inputs, testing::exact_dtype(op));
}

// `hidden` picks the dimensions, counted through all inputs, that inference is not told.
std::string shape_mismatch(const Op& op, const PortTypes& known, const BoundAttributes& attributes,
                           const std::function<bool(int)>& hidden) {
  std::vector<TensorType> types(known.size());
  PortTypes open(known.size());
  std::string told;
  for (int port = 0, dim = 0; port < std::ssize(known); ++port) {
    if (!known[port]) continue;
    open[port] = &(types[port] = *known[port]);
    for (int64_t& extent : types[port].shape) extent = hidden(dim++) ? kUnknownDim : extent;
    told += fmt::format(" {} {}", op.schema().inputs[port].name, text_of(types[port].shape));
  }
  const auto want = infer(op, known, attributes);
  const auto got = within("told only" + told, [&] { return infer(op, open, attributes); });
  for (size_t port = 0; port < want.size(); ++port) {
    const std::optional<InferredOutput>& wanted = want[port];
    std::optional<InferredOutput> followed = got[port];
    if (!wanted && !followed) continue;
    const std::string& name = op.schema().outputs[port].name;
    if (!wanted || !followed) return fmt::format("told only{}, it differs on whether there is a {}", told, name);
    for (size_t axis = 0; axis < std::min(followed->rules.size(), wanted->rules.size()); ++axis) {
      const DimRule& rule = followed->rules[axis];
      if (rule.input >= 0) followed->type.shape[axis] = known[rule.input]->shape[rule.axis] + rule.plus;
      if (rule.input == OPDOCK_DIM_ASK_AGAIN) followed->type.shape[axis] = wanted->type.shape[axis];
    }
    if (followed->type != wanted->type)
      return fmt::format("told only{}, it makes {} {}, but otherwise {}", told, name, text_of(followed->type),
                         text_of(wanted->type));
  }
  return {};
}

}  // namespace

Verdict on_each_sample(const std::vector<Sample>& samples, std::string_view remedy,
                       const std::function<std::string(const Sample&)>& find) {
  if (samples.empty()) return {Status::skipped, "it has neither examples nor random inputs"};
  for (const Sample& sample : samples) {
    report(kDoing, "running on " + sample.name);
    std::string found;
    const std::string error = testing::error_of([&] { found = find(sample); });
    if (!error.empty()) return {Status::failed, fmt::format("with {}: {}", sample.name, error)};
    if (!found.empty()) return {Status::failed, fmt::format("with {}: {}; {}", sample.name, found, remedy)};
  }
  return {};
}

Verdict check_examples(const Op& op) {
  if (op.schema().examples.empty()) return {Status::skipped, "it has none"};
  int kernels = 0;
  for (const KernelSchema& kernel : op.schema().kernels) {
    const Device device{kernel.device};
    if (kernel.isa > best_isa() || !why_unavailable(device).empty()) continue;
    if (!device.is_cpu()) prepare_with_patience(*Plugin::of(op), device);
    report(kDoing, "running them on " + text_of(kernel));
    const std::string error = testing::error_of([&] { run_examples(op, kernel, device); });
    if (!error.empty()) return {Status::failed, error + "; mend the kernel, or the example"};
    ++kernels;
  }
  return {kernels > 0 ? Status::passed : Status::skipped,
          fmt::format("on {} of {} kernels", kernels, op.schema().kernels.size())};
}

Verdict check_shapes(const Op& op) {
  return on_each_sample(samples_of(op, kLargestForDifferences),
                        "accept unknown dimensions, and give each output's as an axis of an input",
                        [&](const Sample& sample) {
                          const Tensors inputs = exact_inputs(op, sample);
                          const PortTypes known = input_types(op.schema(), inputs);
                          const BoundAttributes attributes(op.schema(), sample.attributes);
                          int dims = 0;
                          for (const auto& [name, tensor] : inputs) dims += static_cast<int>(tensor.shape().size());
                          std::string found = shape_mismatch(op, known, attributes, [](int /*dim*/) { return true; });
                          for (int one = 0; one < dims && found.empty(); ++one)
                            found = shape_mismatch(op, known, attributes, [&](int dim) { return dim == one; });
                          return found;
                        });
}

Verdict check_gradients(const Op& op) {
  return on_each_sample(
      samples_of(op, kLargestForDifferences),
      "mend the gradient op's formula; if the SDK derived it, look for a kink, or a peak of shifted_exp that does not "
      "cancel out",
      [&](const Sample& sample) { return testing::gradient_error(op, exact_inputs(op, sample), sample.attributes); });
}

Verdict check_agreement(const Op& op) {
  const auto can_run = [](const KernelSchema& kernel) {
    return kernel.isa <= best_isa() && why_unavailable({kernel.device}).empty();
  };
  if (std::ranges::count_if(op.schema().kernels, can_run) < 2) return {Status::skipped, "only one kernel runs here"};
  return on_each_sample(
      samples_of(op), "mend that kernel, or make its formula lose fewer digits", [&](const Sample& sample) {
        return testing::difference_between_kernels(op, sample.inputs, sample.attributes, kFloat32Tolerance);
      });
}

Verdict check_repeatability(const Op& op) {
  return on_each_sample(
      samples_of(op), "keep no state, cut the work by its size alone, and add partial results in order",
      [&](const Sample& sample) { return testing::difference_between_runs(op, sample.inputs, sample.attributes); });
}

Verdict check_concurrency(const Op& op) {
  constexpr int kCallers = 4;
  constexpr auto kTime = std::chrono::milliseconds(20);
  return on_each_sample(
      samples_of(op), "a kernel must be re-entrant, so keep its scratch in the workspace", [&](const Sample& sample) {
        const Tensors inputs = exact_inputs(op, sample);
        const Tensors alone = testing::values_and_gradients(op, inputs, sample.attributes);
        const auto end = std::chrono::steady_clock::now() + kTime;
        const auto keep_calling = [&] {
          std::string found;
          do {
            found = testing::difference_in_bits(testing::values_and_gradients(op, inputs, sample.attributes), alone);
          } while (found.empty() && std::chrono::steady_clock::now() < end);
          return found;
        };
        std::vector<std::future<std::string>> callers(kCallers);
        for (auto& caller : callers) caller = std::async(std::launch::async, keep_calling);
        for (auto& caller : callers) {
          if (const std::string found = caller.get(); !found.empty()) return found + " as when it runs alone";
        }
        return std::string();
      });
}

}  // namespace opdock::check
