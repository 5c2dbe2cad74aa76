#include "call/direct_call.h"

#include "call/attributes.h"
#include "core/backend.h"
#include "core/fail.h"

namespace opdock {
namespace {

void run_on_a_new_stream(const BoundCall& call, BoundCall::Memory memory) {
  if (call.device().is_cpu()) return call.run(memory);
  const DeviceScope scope(call.device());
  const std::unique_ptr<Queue> queue = make_queue(call.device());
  FaultRecord fault(call.op(), call.device());
  memory.stream = queue->stream();
  memory.fault = &fault;
  run_to_its_end(call, memory);
}

std::vector<void*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<void*> addresses(tensors.size());
  std::ranges::transform(tensors, addresses.begin(), &Tensor::data);
  return addresses;
}

}  // namespace

void run_to_its_end(const BoundCall& call, const BoundCall::Memory& memory) {
  const DeviceScope scope(call.device());
  const std::unique_ptr<Queue> queue = backend_of(call.device()).borrow_queue(memory.stream);
  try {
    call.run(memory);
  } catch (const Error&) {
    queue->wait();  // Work that was queued before the failure still uses the buffers.
    throw;
  }
  queue->wait();
  // Only an op with rules has had its record fetched.
  if (call.op().schema().rules.empty() || memory.fault->is_raised()) memory.fault->check();
}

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
  const BoundCall call(op, {types, in_order(schema, attributes), wanted}, options);

  const auto allocate_for = [&](std::string_view name, const TensorType& type) {
    return within(name, [&] { return allocate(type, name); });
  };
  const Tensor workspace = allocate_for(kWorkspace, {DType::boolean, {static_cast<int64_t>(call.workspace_size())}});
  std::vector<Tensor> outputs(schema.outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (const std::optional<TensorType>& type = call.output_types()[port])
      outputs[port] = allocate_for(schema.outputs[port].name, *type);
  }
  run_on_a_new_stream(call, {addresses_of(on_device), addresses_of(outputs), workspace.data()});

  Tensors results;
  for (const size_t port : call.results()) results[schema.outputs[port].name] = outputs[port].to(kCpu);
  return results;
}

}  // namespace opdock
