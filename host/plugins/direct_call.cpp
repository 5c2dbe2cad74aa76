#include "plugins/direct_call.h"

#include "core/fail.h"
#include "core/wording.h"
#include "plugins/fault_records.h"

namespace opdock {
namespace {

void run_to_its_end(Invocation& invocation, const OpSchema& op, Device device, Queue& queue) {
  if (device.is_cpu()) return invocation.run();
  FaultRecords faults(device, queue, 1);
  invocation.set_stream(queue.stream(), faults.record(0));
  try {
    invocation.run();
  } catch (const Error&) {
    queue.wait();  // Work that was queued before the failure still uses the buffers.
    throw;
  }
  if (const auto raised = faults.wait_and_read()) throw Error(describe_fault(op, raised->fault));
}

}  // namespace

size_t port_named(const std::vector<PortSchema>& ports, std::string_view name, std::string_view kind) {
  const int index = index_of(ports, name);
  if (index < 0) fail("it has no {} {}{}", kind, in_quotes(name), suggestion(name, names_of(ports)));
  return index;
}

DirectCall::DirectCall(const Op& op, const Tensors& inputs, const Attributes& attributes,
                       const std::vector<std::string>& wanted, const Target& target)
    : op_(op),
      target_(target),
      attributes_(op.schema(), attributes),
      inputs_(op.schema().inputs.size()),
      input_types_(inputs_.size()),
      wanted_(op.schema().outputs.size()) {
  const OpSchema& schema = op.schema();
  for (const auto& [name, tensor] : inputs) {
    const size_t port = port_named(schema.inputs, name, "input");
    input_types_[port] = &inputs_[port].emplace(tensor.to(target.device)).type();
  }
  inferred_ = infer(op, input_types_, attributes_);
  for (const std::string& name : wanted) {
    const size_t port = port_named(schema.outputs, name, "output");
    if (!inferred_[port]) fail("it gives no {} for these inputs", name);
    wanted_[port] = true;
  }
  for (size_t port = 0; wanted.empty() && port < wanted_.size(); ++port) {
    wanted_[port] = inferred_[port] && !schema.outputs[port].intermediate;
  }
}

Tensors DirectCall::run(const Allocate& allocate) {
  const OpSchema& schema = op_.schema();
  const DeviceScope scope(target_.device);
  op_.plugin()->prepare(target_.device);
  const std::unique_ptr<Queue> queue = make_queue(target_.device);

  PortTypes output_types(schema.outputs.size());
  for (size_t port = 0; port < output_types.size(); ++port) {
    if (wanted_[port] || !schema.outputs[port].optional) output_types[port] = &inferred_[port].value().type;
  }
  Invocation invocation(op_, attributes_, input_types_, output_types, target_);
  for (size_t port = 0; port < inputs_.size(); ++port) {
    if (inputs_[port]) invocation.set_input(port, inputs_[port]->data());
  }
  std::vector<Tensor> outputs(output_types.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (!output_types[port]) continue;
    outputs[port] = allocate(*output_types[port], schema.outputs[port].name);
    if (schema.outputs[port].accumulates) queue->zero(outputs[port].data(), outputs[port].bytes());
    invocation.set_output(port, outputs[port].data());
  }
  const Tensor workspace = allocate({DType::boolean, {static_cast<int64_t>(invocation.workspace_bytes())}}, kWorkspace);
  invocation.set_workspace(workspace.data());
  run_to_its_end(invocation, schema, target_.device, *queue);

  Tensors results;
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (wanted_[port]) results[schema.outputs[port].name] = outputs[port].to(kCpu);
  }
  return results;
}

}  // namespace opdock
