#include "plugins/direct_call.h"

#include "core/fail.h"
#include "plugins/fault_records.h"

namespace opdock {
namespace {

void run_to_its_end(const BoundCall& call, BoundCall::Memory memory, Device device) {
  if (device.is_cpu()) return call.run(memory);
  const DeviceScope scope(device);
  const std::unique_ptr<Queue> queue = make_queue(device);
  FaultRecords faults(device, *queue, 1);
  memory.stream = queue->stream();
  memory.fault = faults.record(0);
  try {
    call.run(memory);
  } catch (const Error&) {
    queue->wait();  // Work that was queued before the failure still uses the buffers.
    throw;
  }
  if (const auto raised = faults.fetch_and_read()) throw Error(describe_fault(call.op().schema(), raised->fault));
}

std::vector<void*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<void*> addresses(tensors.size());
  std::ranges::transform(tensors, addresses.begin(), &Tensor::data);
  return addresses;
}

}  // namespace

Tensors call_directly(const Op& op, const Tensors& inputs, const Attributes& attributes,
                      const std::vector<std::string>& wanted, const Target& target, const Allocate& allocate) {
  const OpSchema& schema = op.schema();
  std::vector<Tensor> on_device(schema.inputs.size());
  BoundCall::InputTypes types(schema.inputs.size());
  for (const auto& [name, tensor] : inputs) {
    const size_t port = port_named(schema.inputs, name, "input");
    on_device[port] = tensor.to(target.device);
    types[port] = tensor.type();
  }
  const BoundCall call(op, std::move(types), attributes, wanted, target);

  const auto allocate_for = [&](std::string_view name, const TensorType& type) {
    return within(name, [&] { return allocate(type, name); });
  };
  const Tensor workspace = allocate_for(kWorkspace, {DType::boolean, {static_cast<int64_t>(call.workspace_bytes())}});
  std::vector<Tensor> outputs(schema.outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (const TensorType* type = call.output_types()[port])
      outputs[port] = allocate_for(schema.outputs[port].name, *type);
  }
  run_to_its_end(call, {addresses_of(on_device), addresses_of(outputs), workspace.data()}, target.device);

  Tensors results;
  for (const size_t port : call.results()) results[schema.outputs[port].name] = outputs[port].to(kCpu);
  return results;
}

}  // namespace opdock
