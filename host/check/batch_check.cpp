// Whether two calls that are made as one give what they give apart, as the op's batch table says.
#include <opdock/testing.h>

#include <numeric>

#include "check/checks.h"
#include "core/fail.h"
#include "load/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

constexpr double kTolerance = 1e-5;
constexpr int64_t kLargestToDouble = 5000;

bool holds(const std::vector<std::string>& ports, std::string_view name) { return std::ranges::count(ports, name) > 0; }

Tensor joined(const Tensor& first, const Tensor& second, const BatchSchema& batch) {
  Shape shape = first.shape();
  batch.rank == 0 ? static_cast<void>(shape.insert(shape.begin(), 2)) : static_cast<void>(shape.at(0) *= 2);
  Tensor both({first.dtype(), shape});
  std::copy_n(
      static_cast<const std::byte*>(second.data()), second.bytes(),
      std::copy_n(static_cast<const std::byte*>(first.data()), first.bytes(), static_cast<std::byte*>(both.data())));
  return both;
}

// Other numbers, which keep to any range that the first do.
Tensor squeezed_to_the_first(const Tensor& tensor) {
  std::vector<double> elements = tensor.to_doubles();
  if (!is_floating(tensor.dtype()) || elements.empty()) return tensor;
  std::ranges::transform(elements, elements.begin(), [first = elements[0]](double each) { return (each + first) / 2; });
  return Tensor::of(tensor.shape(), elements).as(tensor.dtype());
}

std::string difference_of_reductions(const Op& op, const Tensors& inputs, Attributes attributes,
                                     const Tensor& unreduced) {
  const std::string& loss = op.schema().outputs[0].name;
  const std::vector<double> elements = unreduced.to_doubles();
  const double sum = std::accumulate(elements.begin(), elements.end(), 0.0);
  for (const bool is_mean : {false, true}) {
    if (is_mean && (!op.schema().batch->has_plain_mean || elements.empty())) break;
    attributes["reduction"] = std::string(is_mean ? "mean" : "sum");
    const Tensor want = Tensor::of<double>({}, {is_mean ? sum / static_cast<double>(elements.size()) : sum});
    const std::string found = testing::difference(op.call(inputs, attributes, {loss}), {{loss, want}}, kTolerance);
    if (!found.empty()) return fmt::format("as a {}, {}", is_mean ? "mean" : "sum", found);
  }
  return {};
}

std::string difference_in_a_batch(const Op& op, const Sample& sample) {
  const OpSchema& schema = op.schema();
  const BatchSchema& batch = *schema.batch;
  const Tensors first = inputs_as(schema, sample.inputs, testing::exact_dtype(op));
  if (batch.rank != 0 && first.at(schema.inputs[0].name).shape().size() != batch.rank) return {};
  Tensors second = first;
  Tensors both = first;
  for (const auto& [name, tensor] : first) {
    if (holds(batch.shared_inputs, name)) continue;
    if (!holds(batch.batched_inputs, name)) return {};
    both[name] = joined(tensor, second[name] = squeezed_to_the_first(tensor), batch);
  }

  Attributes attributes = sample.attributes;
  const bool reduces = index_of(schema.attributes, "reduction") >= 0;
  if (reduces) attributes["reduction"] = std::string("none");
  const Tensors of_first = op.call(first, attributes, batch.batched_outputs);
  const Tensors of_second = op.call(second, attributes, batch.batched_outputs);
  if (std::string found =
          reduces ? difference_of_reductions(op, first, attributes, of_first.at(schema.outputs[0].name)) : "";
      !found.empty())
    return found;

  Tensors want;
  for (const auto& [name, tensor] : of_first) want[name] = joined(tensor, of_second.at(name), batch);
  if (const int axis = index_of(schema.attributes, "axis"); axis >= 0 && batch.rank == 0) {
    Value& value =
        attributes.try_emplace("axis", schema.attributes[axis].default_value.value_or(int64_t{-1})).first->second;
    if (int64_t* const position = std::get_if<int64_t>(&value); position && *position >= 0) ++*position;
  }
  return testing::difference(op.call(both, attributes, batch.batched_outputs), want, kTolerance);
}

}  // namespace

Verdict check_batch(const Op& op) {
  return on_each_sample(samples_of(op, kLargestToDouble),
                        "declare a batch only where its items do not affect each other",
                        [&](const Sample& sample) { return difference_in_a_batch(op, sample); });
}

}  // namespace opdock::check
