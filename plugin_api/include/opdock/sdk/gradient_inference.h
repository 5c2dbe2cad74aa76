// Shape inference for an op, and from it for its gradient ops.
#pragma once

#include <opdock/sdk/gradient_op.h>

#include <string>
#include <vector>

namespace opdock::sdk::detail {

/// An op as the plugin's tables hold it.
struct Stage {
  const Op* op;
  const Stage* differentiated = nullptr;  ///< For a gradient op, the op that it is the gradient of.
  const opdock_op* table = nullptr;
};

/// One kernel reads all floating inputs. float32, float16 and bfloat16 mix freely, since all are computed in float32.
inline void require_one_precision(const Op& op, const Inference& shapes) {
  int first = -1;
  for (int index = 0; index < shapes.input_count(); ++index) {
    if (!shapes.input(index) || (op.inputs[index].dtypes & kFullFloats) != kFullFloats) continue;
    if (first < 0) first = index;
    const DType dtype = shapes.input(index).dtype();
    if (computed_as(dtype) == computed_as(shapes.input(first).dtype())) continue;
    fail(shapes.name(index), " is ", name_of(dtype), " but ", shapes.name(first), " is ",
         name_of(shapes.input(first).dtype()), "; float64 goes only with float64");
  }
}

inline void require_like_output(const Inference& shapes, int input, const Inference::Output& output,
                                const std::string& output_name) {
  if (!output.given) fail(shapes.name(input), " is given, but this call has no ", output_name);
  if (!may_match(shapes.input(input).shape(), shapes.extents(output.dims))) {
    fail(shapes.has_shape(input), " but ", output_name, " has ", text_of(shapes.extents(output.dims)),
         "; they must match");
  }
  if (shapes.input(input).dtype() != output.dtype) {
    fail(shapes.name(input), " is ", name_of(shapes.input(input).dtype()), " but ", output_name, " is ",
         name_of(output.dtype), "; they must match");
  }
}

inline std::vector<Inference::Output> infer_outputs(const Stage& stage, const opdock_inference& raw);

/// The outputs of the op that `stage` is the gradient of, in terms of the gradient op's inputs.
inline std::vector<Inference::Output> infer_differentiated(const Stage& stage, const opdock_inference& raw) {
  std::vector<int> positions;
  std::vector<const opdock_tensor*> inputs;
  for (const Port& port : stage.differentiated->op->inputs) {
    positions.push_back(index_of(stage.op->inputs, port.name));
    inputs.push_back(raw.inputs[positions.back()]);
  }
  const opdock_inference asked{
      sizeof asked, stage.differentiated->table, inputs.data(), raw.attributes, raw.error, nullptr, nullptr, nullptr};
  std::vector<Inference::Output> outputs = infer_outputs(*stage.differentiated, asked);
  for (Inference::Output& output : outputs) {
    for (Dim& dim : output.dims) {
      if (dim.input >= 0 && dim.input < std::ssize(positions)) dim.input = positions[dim.input];
    }
  }
  return outputs;
}

inline std::vector<Inference::Output> infer_outputs(const Stage& stage, const opdock_inference& raw) {
  const Op& op = *stage.op;
  Inference shapes(raw, op.inputs.size(), op.outputs.size());
  if (!stage.differentiated) {
    op.infer(shapes);
    require_one_precision(op, shapes);
    return shapes.outputs();
  }

  const Op& forward = *stage.differentiated->op;
  const std::vector<Inference::Output> results = infer_differentiated(stage, raw);
  for (int input = 0; input < shapes.input_count(); ++input) {
    const std::string& name = op.inputs[input].name;
    if (!shapes.input(input) || index_of(forward.inputs, name) >= 0) continue;
    const int saved = index_of(forward.outputs, name);
    const int result = saved >= 0 ? saved : index_of_differentiated(forward.outputs, name);
    require_like_output(shapes, input, results[result],
                        (saved >= 0 ? "the output " : "") + forward.outputs[result].name);
  }
  for (int output = 0; output < std::ssize(op.outputs); ++output) {
    const int input = index_of_differentiated(forward.inputs, op.outputs[output].name);
    if (input < 0) {
      shapes.set_output(output, results[0].dtype, results[0].dims);
    } else if (shapes.input(forward.inputs[input].name)) {
      shapes.set_output_like(output, forward.inputs[input].name);
    }
  }
  return shapes.outputs();
}

}  // namespace opdock::sdk::detail
