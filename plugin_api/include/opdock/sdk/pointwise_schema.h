// The schema of a loss that is computed element by element. pointwise.h makes its kernels.
#pragma once

#include <opdock/sdk/schema.h>

#include <string>
#include <vector>

namespace opdock::sdk {

struct PointwiseLoss {
  std::string name;
  std::string doc;
  std::vector<Port> inputs;             ///< All have one shape.
  std::vector<Port> outputs;            ///< The loss, then any extras.
  std::vector<Attribute> attributes{};  ///< Doubles. `reduction` is added after them.
  std::vector<std::string> gradients;   ///< The inputs that have one, in the order of Point::slopes.
  std::vector<Example> examples;
};

namespace detail {

inline void infer_pointwise(Inference& shapes) {
  for (int input = 1; input < shapes.input_count(); ++input) {
    shapes.require_same_shape(input, 0);
    shapes.require_same_precision(input, 0);
  }
  const DType dtype = computed_as(shapes.input(0).dtype());
  const bool reduced = shapes.attribute(shapes.attribute_count() - 1).choice<Reduction>() != Reduction::none;
  shapes.set_output(0, dtype, reduced ? std::vector<Dim>() : shapes.dims(0));
  for (int extra = 1; extra < std::ssize(shapes.outputs()); ++extra) shapes.set_output(extra, dtype, shapes.dims(0));
}

}  // namespace detail

inline Op pointwise_op(PointwiseLoss loss) {
  loss.attributes.push_back(reduction_attribute());
  for (Port& output : loss.outputs) output.dtypes = kFullFloats;
  for (size_t extra = 1; extra < loss.outputs.size(); ++extra) loss.outputs[extra].flags = kIntermediate;
  return {.name = std::move(loss.name),
          .doc = std::move(loss.doc),
          .inputs = std::move(loss.inputs),
          .outputs = std::move(loss.outputs),
          .attributes = std::move(loss.attributes),
          .infer = detail::infer_pointwise,
          .gradient = Gradient{.inputs = std::move(loss.gradients)},
          .examples = std::move(loss.examples)};
}

}  // namespace opdock::sdk
