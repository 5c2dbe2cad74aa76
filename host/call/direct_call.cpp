#include "call/direct_call.h"

#include <opdock/bound_call.h>

#include "core/backend.h"
#include "core/fail.h"

namespace opdock {
namespace {

void run_to_its_end(const BoundCall& call, BoundCall::Memory memory, Device device) {
  if (device.is_cpu()) return call.run(memory);
  const DeviceScope scope(device);
  const std::unique_ptr<Queue> queue = make_queue(device);
  FaultRecord fault(call.op(), device);
  memory.stream = queue->stream();
  memory.fault = &fault;
  try {
    call.run(memory);
  } catch (const Error&) {
    queue->wait();  // Work that was queued before the failure still uses the buffers.
    throw;
  }
  queue->wait();
  fault.check();
}

std::vector<void*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<void*> addresses(tensors.size());
  std::ranges::transform(tensors, addresses.begin(), &Tensor::data);
  return addresses;
}

}  // namespace

Tensors call_directly(const Op& op, const Tensors& inputs, const Attributes& attributes,
                      const std::vector<std::string>& wanted, const CallOptions& options, const Allocate& allocate) {
  const OpSchema& schema = op.schema();
  std::vector<Tensor> on_device(schema.inputs.size());
  std::vector<std::optional<TypeView>> types(schema.inputs.size());
  for (const auto& [name, tensor] : inputs) {
    const size_t port = input_position(schema, name);
    on_device[port] = tensor.to(options.device);
    types[port] = {tensor.dtype(), tensor.shape()};
  }
  std::vector<std::optional<Value>> values(schema.attributes.size());
  for (const auto& [name, value] : attributes) values[attribute_position(schema, name)] = value;
  const BoundCall call(op, {types, values, wanted}, options);

  const auto allocate_for = [&](std::string_view name, const TensorType& type) {
    return within(name, [&] { return allocate(type, name); });
  };
  const Tensor workspace = allocate_for(kWorkspace, {DType::boolean, {static_cast<int64_t>(call.workspace_bytes())}});
  std::vector<Tensor> outputs(schema.outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (const std::optional<TensorType>& type = call.output_types()[port])
      outputs[port] = allocate_for(schema.outputs[port].name, *type);
  }
  run_to_its_end(call, {addresses_of(on_device), addresses_of(outputs), workspace.data()}, options.device);

  Tensors results;
  for (const size_t port : call.results()) results[schema.outputs[port].name] = outputs[port].to(kCpu);
  return results;
}

}  // namespace opdock
