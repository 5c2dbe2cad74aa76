// Derives NAME_grad's schema and shape inference from NAME's.
#pragma once

#include <opdock/sdk/schema.h>

#include <algorithm>
#include <string>
#include <vector>

namespace opdock::sdk::detail {

template <class Named>
int index_of(const std::vector<Named>& list, const std::string& name) {
  const auto found = std::ranges::find(list, name, &Named::name);
  return found == list.end() ? -1 : static_cast<int>(found - list.begin());
}

inline Op gradient_op(const Op& forward) {
  const Port& result = forward.outputs.at(0);
  Op op = forward;
  op.name += "_grad";
  op.doc = "The gradient of " + forward.name + ".";
  op.gradient.reset();
  op.inputs.push_back({result.name + "@GRAD", "The gradient that arrives at " + result.name + ".", result.dtypes});
  op.outputs.clear();
  for (const std::string& name : forward.gradient->inputs) {
    const int input = index_of(forward.inputs, name);
    if (input < 0) fail(forward.name, " has a gradient for ", name, ", which is none of its inputs");
    const bool adds = std::ranges::count(forward.gradient->accumulated, name) > 0;
    const uint32_t flags = OPDOCK_PORT_OPTIONAL | (adds ? OPDOCK_PORT_ACCUMULATES : 0);
    op.outputs.push_back({name + "@GRAD", "The gradient of " + name + ".", forward.inputs[input].dtypes, flags});
  }
  if (forward.gradient->offers_loss) op.outputs.push_back({result.name, result.doc, result.dtypes, kOptional});
  return op;
}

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

inline Inference infer_forward(const Op& forward, const opdock_inference& raw) {
  Inference shapes(raw, forward.inputs.size(), forward.outputs.size());
  forward.infer(shapes);
  require_one_precision(forward, shapes);
  return shapes;
}

inline std::vector<Inference::Output> infer_gradient(const Op& forward, const opdock_inference& raw) {
  const Inference values = infer_forward(forward, raw);
  const Inference::Output& result = values.outputs()[0];
  const std::string& result_name = forward.outputs[0].name;

  const int upstream = static_cast<int>(forward.inputs.size());
  if (!may_match(values.input(upstream).shape(), values.extents(result.dims))) {
    fail(values.has_shape(upstream), " but ", result_name, " has ", text_of(values.extents(result.dims)),
         "; they must match");
  }
  if (values.input(upstream).dtype() != result.dtype) {
    fail(values.name(upstream), " is ", name_of(values.input(upstream).dtype()), " but ", result_name, " is ",
         name_of(result.dtype), "; they must match");
  }

  std::vector<Inference::Output> outputs;
  for (const std::string& name : forward.gradient->inputs) {
    const int input = index_of(forward.inputs, name);
    outputs.push_back(values.input(input) ? Inference::Output{true, values.input(input).dtype(), values.dims(input)}
                                          : Inference::Output{});
  }
  if (forward.gradient->offers_loss) outputs.push_back(result);
  return outputs;
}

}  // namespace opdock::sdk::detail
