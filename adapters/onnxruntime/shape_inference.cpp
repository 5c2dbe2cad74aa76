#include "shape_inference.h"

#include <opdock/bound_call.h>

#include <atomic>
#include <cstring>

#include "attributes.h"

namespace opdock::onnxruntime {
namespace {

using AxisNames = std::vector<const char*>;

// Two axes of one name are taken to be equal.
std::string new_axis_name() {
  static std::atomic<uint64_t> count = 0;
  return "opdock_axis_" + std::to_string(count++);
}

void set_output(Api api, const OrtShapeInferContext* context, size_t port, const InferredOutput& output,
                const std::vector<AxisNames>& of_inputs) {
  const Shape& shape = output.type.shape;
  std::vector<std::string> names(shape.size());
  AxisNames pointers;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const DimRule& rule = output.rules[axis];
    if (shape[axis] == kUnknownDim && rule.input >= 0 && rule.plus == 0) names[axis] = of_inputs[rule.input][rule.axis];
    if (shape[axis] == kUnknownDim && names[axis].empty()) names[axis] = new_axis_name();
    pointers.push_back(names[axis].c_str());
  }
  OrtTensorTypeAndShapeInfo* made = nullptr;
  check(api, api.CreateTensorTypeAndShapeInfo(&made));
  const TensorInfo info(made, api.ReleaseTensorTypeAndShapeInfo);
  check(api, api.SetTensorElementType(made, element_type_of(output.type.dtype)));
  check(api, api.SetDimensions(made, shape.data(), shape.size()));
  check(api, api.SetSymbolicDimensions(made, pointers.data(), pointers.size()));
  // It fails for an output that the node does not have.
  message_of(api, api.ShapeInferContext_SetOutputTypeShape(context, port, made));
}

}  // namespace

size_t inferable_outputs(const OpSchema& op, std::string_view release) {
  const auto is_before = [&](const char* other) { return strverscmp(std::string(release).c_str(), other) < 0; };
  // It crashes on a node that has shape inference and leaves out an input before its last.
  if (is_before("1.24") && std::any_of(op.inputs.begin(), op.inputs.end() - 1, std::mem_fn(&PortSchema::optional)))
    return 0;
  // It does not say how many outputs a node has, and writes out of bounds for one that is not there.
  return is_before("1.32") ? 1 : op.outputs.size();
}

void infer_shapes(Api api, const Op& op, const OrtShapeInferContext* context, size_t output_count) {
  size_t count = 0;
  check(api, api.ShapeInferContext_GetInputCount(context, &count));
  std::vector<TensorType> types(count);
  std::vector<std::optional<TypeView>> views(count);
  std::vector<AxisNames> names(count);
  for (size_t port = 0; port < count; ++port) {
    OrtTensorTypeAndShapeInfo* info = nullptr;
    message_of(api, api.ShapeInferContext_GetInputTypeShape(context, port, &info));
    ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    if (info) check(api, api.GetTensorElementType(info, &element));
    if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED) continue;  // The node leaves it out.
    types[port] = type_of(api, info);
    if (types[port].shape.empty()) return;  // An input of unknown rank looks like a scalar.
    views[port] = {types[port].dtype, types[port].shape};
    names[port].resize(types[port].shape.size());
    check(api, api.GetSymbolicDimensions(info, names[port].data(), names[port].size()));
  }
  std::vector<std::optional<Value>> values(op.schema().attributes.size());
  for (const auto& [name, value] : NodeAttributes(api, context).for_op(op.schema()))
    values[attribute_position(op.schema(), name)] = value;
  const auto outputs = infer_outputs(op, {views, values});
  for (size_t port = 0; port < std::min(outputs.size(), output_count); ++port) {
    if (const std::optional<InferredOutput>& output = outputs[port]) set_output(api, context, port, *output, names);
  }
}

}  // namespace opdock::onnxruntime
