#include "c_api/named_arguments.h"

#include "c_api/boundary.h"
#include "load/tables.h"

namespace opdock::c_api {
namespace {

bool is_needless_input(const OpSchema& gradient, const OpSchema* forward, std::string_view name) {
  return forward && index_of(gradient.inputs, name) < 0 &&
         (index_of(forward->inputs, name) >= 0 || index_of(forward->outputs, name) >= 0);
}

bool is_needless_attribute(const OpSchema& gradient, const OpSchema* forward, std::string_view name) {
  return forward && index_of(gradient.attributes, name) < 0 && index_of(forward->attributes, name) >= 0;
}

struct Extent {
  uintptr_t start = 0;
  uintptr_t end = 0;

  Extent(const std::optional<TypeView>& type, void* data) : start(reinterpret_cast<uintptr_t>(data)) {
    size_t bytes = type ? size_of(type->dtype) : 0;
    for (const int64_t dim : type ? type->shape : std::span<const int64_t>()) bytes *= dim;
    end = start + bytes;
  }
  bool overlaps(const Extent& other) const { return std::max(start, other.start) < std::min(end, other.end); }
};

}  // namespace

NamedArguments::NamedArguments(const OpSchema& op, const OpSchema* forward, const opdock_arguments& given,
                               bool with_outputs)
    : op_(op),
      input_types_(op.inputs.size()),
      input_data_(op.inputs.size()),
      attributes_(op.attributes.size()),
      output_types_(op.outputs.size()),
      output_data_(op.outputs.size()) {
  for (const opdock_named_tensor& input : list_of(given.inputs, given.input_count, "inputs")) {
    if (is_needless_input(op, forward, required(input.name, "an input's name"))) continue;
    const size_t port = input_position(op, input.name);
    if (input.tensor) place(input, input_types_[port], input_data_[port]);
  }
  for (const opdock_named_value& attribute : list_of(given.attributes, given.attribute_count, "attributes")) {
    if (is_needless_attribute(op, forward, required(attribute.name, "an attribute's name"))) continue;
    std::optional<Value>& value = attributes_[attribute_position(op, attribute.name)];
    if (value) fail("{} is given twice", attribute.name);
    value = within(attribute.name, [&] { return read_value(required(attribute.value, "its value")); });
  }
  if (!with_outputs) return;
  if (given.output_count == 0) fail("no output is given, so the call would compute nothing");
  for (const opdock_named_tensor& output : list_of(given.outputs, given.output_count, "outputs")) {
    const size_t port = output_position(op, wanted_.emplace_back(required(output.name, "an output's name")));
    place(output, output_types_[port], output_data_[port]);
  }
}

void NamedArguments::place(const opdock_named_tensor& named, std::optional<TypeView>& type, void*& data) {
  if (type) fail("{} is given twice", named.name);
  const TensorView view = within(named.name, [&] { return view_of(named.tensor); });
  if (device_ && view.device != *device_)
    fail("{} is on {}, but the tensors before it are on {}", named.name, view.device.name(), device_->name());
  device_ = view.device;
  type = view.type;
  data = view.data;
}

void NamedArguments::require_fitting(const BoundCall& call) const {
  for (size_t port = 0; port < input_types_.size(); ++port) {
    if (const std::optional<TypeView>& type = input_types_[port])
      within(op_.inputs[port].name, [&] { require_data({*type, device(), input_data_[port]}); });
  }
  for (size_t port = 0; port < output_types_.size(); ++port) {
    const std::string& name = op_.outputs[port].name;
    const std::optional<TensorType>& written = call.output_types()[port];
    const std::optional<TypeView>& type = output_types_[port];
    if (!written) continue;
    if (!type) fail("the output {} is not optional, so it needs a tensor of {}", name, text_of(*written));
    if (type->dtype != written->dtype || !std::ranges::equal(type->shape, written->shape))
      fail("the output {} is {}, but was given a tensor of {}", name, text_of(*written), text_of(type->owned()));
    within(name, [&] { require_data({*type, device(), output_data_[port]}); });

    const Extent extent(type, output_data_[port]);
    for (size_t other = 0; other < input_types_.size(); ++other) {
      if (extent.overlaps({input_types_[other], input_data_[other]}))
        fail("{} overlaps {}", name, op_.inputs[other].name);
    }
    for (size_t other = 0; other < port; ++other) {
      if (extent.overlaps({output_types_[other], output_data_[other]}))
        fail("{} overlaps {}", name, op_.outputs[other].name);
    }
  }
}

}  // namespace opdock::c_api
