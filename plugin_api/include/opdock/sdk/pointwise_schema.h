// The schema of a loss that is computed element by element. pointwise.h makes its kernels.
#pragma once

#include <opdock/sdk/domain.h>
#include <opdock/sdk/gradient_op.h>
#include <opdock/sdk/schema.h>

#include <string>
#include <vector>

namespace opdock::sdk {

struct PointwiseLoss {
  std::string name;
  std::string doc;
  std::vector<Port> inputs;             ///< All have one shape. An optional one that is absent counts as 1.
  std::vector<Port> outputs;            ///< The loss, then any extras.
  std::vector<Attribute> attributes{};  ///< Numbers. `reduction` is added after them.
  std::vector<std::string> gradients;   ///< The inputs that have one.
  std::vector<Domain> domains{};
  std::vector<Example> examples;
};

namespace detail {

inline void infer_pointwise(Inference& shapes) {
  for (int input = 1; input < shapes.input_count(); ++input) {
    if (shapes.input(input)) shapes.require_same_shape(input, 0);
  }
  const DType dtype = computed_as(shapes.input(0).dtype());
  const bool reduced = shapes.attribute(shapes.attribute_count() - 1).choice<Reduction>() != Reduction::none;
  shapes.set_output(0, dtype, reduced ? std::vector<Dim>() : shapes.dims(0));
  for (int extra = 1; extra < std::ssize(shapes.outputs()); ++extra) shapes.set_output(extra, dtype, shapes.dims(0));
}

inline void sample_pointwise(const Sampler& sampler, const PointwiseLoss& loss) {
  const int64_t columns = sampler.choose(1, 3);
  const Sampler::Shape shape = {ceil_div(sampler.size(), columns), columns};
  for (const Port& input : loss.inputs) sample_floats(sampler, input, shape, loss.domains);
  for (const Attribute& attribute : loss.attributes) sample_attribute(sampler, attribute);
}

}  // namespace detail

inline Op pointwise_op(PointwiseLoss loss) {
  loss.attributes.push_back(reduction_attribute());
  for (Port& output : loss.outputs) output.dtypes = kFullFloats;
  for (size_t extra = 1; extra < loss.outputs.size(); ++extra) loss.outputs[extra].flags = kIntermediate;
  return {.name = loss.name,
          .doc = loss.doc,
          .inputs = loss.inputs,
          .outputs = loss.outputs,
          .attributes = loss.attributes,
          .infer = detail::infer_pointwise,
          .gradient = Gradient{.inputs = loss.gradients},
          .examples = loss.examples,
          .sample = [loss](const Sampler& sampler) { detail::sample_pointwise(sampler, loss); },
          .batch = detail::stacking(loss.inputs, loss.outputs, {}, /*has_plain_mean=*/true)};
}

}  // namespace opdock::sdk
