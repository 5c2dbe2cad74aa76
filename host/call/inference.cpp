#include "call/inference.h"

#include "call/plugin.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

static_assert(DimRule::kConstant == OPDOCK_DIM_CONSTANT && DimRule::kAskAgain == OPDOCK_DIM_ASK_AGAIN);

constexpr int32_t kNotSet = INT32_MIN;

struct Answers {
  std::vector<std::optional<InferredOutput>> outputs;
  const char* misuse = nullptr;
};

void set_output(const opdock_inference* self, uint32_t output, opdock_dtype dtype, uint32_t rank) noexcept {
  Answers& answers = *static_cast<Answers*>(self->host_data);
  if (output >= answers.outputs.size() || rank > kMostAxes) {
    answers.misuse = "set_output was given no output of the op, or too many axes";
    return;
  }
  answers.outputs[output] = {{static_cast<DType>(dtype), Shape(rank)}, std::vector<DimRule>(rank, {kNotSet})};
}

void set_dim(const opdock_inference* self, uint32_t output, uint32_t axis, int32_t input, uint32_t input_axis,
             int64_t plus) noexcept {
  Answers& answers = *static_cast<Answers*>(self->host_data);
  if (output >= answers.outputs.size() || !answers.outputs[output] || axis >= answers.outputs[output]->rules.size()) {
    answers.misuse = "set_dim was given an axis that set_output had not declared";
    return;
  }
  answers.outputs[output]->rules[axis] = {input, input_axis, plus};
}

std::string dtype_list(const PortSchema& port) {
  return listed(texts_of(port.dtypes, [](DType dtype) { return name_of(dtype); }), "or");
}

void check_inputs(const OpSchema& op, const PortTypes& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const PortSchema& port = op.inputs[index];
    if (!inputs[index] && !port.optional) fail("the input {} is missing", port.name);
    if (inputs[index] && !port.takes(inputs[index]->dtype)) {
      fail("{} is {}; it must be {}", port.name, name_of(inputs[index]->dtype), dtype_list(port));
    }
  }
}

int64_t extent_of(const DimRule& rule, const PortTypes& inputs, const PortSchema& port) {
  if (rule.input == OPDOCK_DIM_ASK_AGAIN) {
    const auto is_open = [](const TensorType* type) {
      return type && std::ranges::count(type->shape, kUnknownDim) > 0;
    };
    if (std::ranges::none_of(inputs, is_open))
      fail(ErrorKind::plugin_failure, "its shape inference cannot tell {} from known shapes", port.name);
    return kUnknownDim;
  }
  int64_t extent = 0;
  if (rule.input != OPDOCK_DIM_CONSTANT) {
    const TensorType* source = rule.input >= 0 && rule.input < std::ssize(inputs) ? inputs[rule.input] : nullptr;
    if (!source || rule.axis >= source->shape.size()) {
      fail(ErrorKind::plugin_failure,
           "its shape inference left an axis of {} unset, or tied it to an axis that no input has", port.name);
    }
    extent = source->shape[rule.axis];
    if (extent == kUnknownDim) return kUnknownDim;
  }
  if (__builtin_add_overflow(extent, rule.plus, &extent) || extent < 0)
    fail("{} would have a dimension of {}", port.name, extent);
  return extent;
}

}  // namespace

PortTypes input_types(const OpSchema& op, const Tensors& inputs) {
  PortTypes types;
  for (const PortSchema& port : op.inputs)
    types.push_back(inputs.contains(port.name) ? &inputs.at(port.name).type() : nullptr);
  return types;
}

TensorTables::TensorTables(const PortTypes& types) : tables_(types.size()), pointers_(types.size()) {
  for (size_t port = 0; port < types.size(); ++port) {
    if (!types[port]) continue;
    const auto& [dtype, shape] = *types[port];
    tables_[port] = {sizeof(opdock_tensor), static_cast<opdock_dtype>(dtype), static_cast<uint32_t>(shape.size()),
                     shape.data(), nullptr};
    pointers_[port] = &tables_[port];
  }
}

std::vector<std::optional<InferredOutput>> infer(const Op& op, const PortTypes& inputs,
                                                 const BoundAttributes& attributes) {
  const OpSchema& schema = op.schema();
  check_inputs(schema, inputs);

  const OpCode& code = Plugin::code_of(op);
  const TensorTables tables(inputs);
  ErrorBuffer error;
  Answers answers{std::vector<std::optional<InferredOutput>>(schema.outputs.size())};
  const opdock_inference inference{sizeof(opdock_inference),
                                   code.table,
                                   tables.pointers(),
                                   attributes.tables(),
                                   error.table(),
                                   &answers,
                                   set_output,
                                   set_dim};
  if (code.infer(&inference) != OPDOCK_OK) error.raise(ErrorKind::bad_call);
  if (answers.misuse) fail(ErrorKind::plugin_failure, "its shape inference is faulty: {}", answers.misuse);

  for (size_t index = 0; index < schema.outputs.size(); ++index) {
    const PortSchema& port = schema.outputs[index];
    std::optional<InferredOutput>& output = answers.outputs[index];
    if (!output && !port.optional)
      fail(ErrorKind::plugin_failure, "its shape inference did not describe {}", port.name);
    if (!output) continue;
    if (!port.takes(output->type.dtype))
      fail(ErrorKind::plugin_failure, "its shape inference gave {} a dtype other than {}", port.name, dtype_list(port));
    std::ranges::transform(output->rules, output->type.shape.begin(),
                           [&](const DimRule& rule) { return extent_of(rule, inputs, port); });
  }
  return std::move(answers.outputs);
}

}  // namespace opdock
