#include "plugins/bound_call.h"

#include "core/backend.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock {

size_t port_named(const std::vector<PortSchema>& ports, std::string_view name, std::string_view kind) {
  const int index = index_of(ports, name);
  if (index < 0) fail("it has no {} {}{}", kind, in_quotes(name), suggestion(name, names_of(ports)));
  return index;
}

PortTypes pointers_to(const BoundCall::InputTypes& types) {
  PortTypes pointers;
  for (const std::optional<TensorType>& type : types) pointers.push_back(type ? &*type : nullptr);
  return pointers;
}

BoundCall::BoundCall(const Op& op, InputTypes inputs, const Attributes& attributes,
                     const std::vector<std::string>& wanted, const Target& target)
    : op_(op),
      target_(target),
      attributes_(op.schema(), attributes),
      inputs_(std::move(inputs)),
      input_types_(pointers_to(inputs_)),
      inferred_(infer(op, input_types_, attributes_)),
      results_(choose_results(wanted)),
      output_types_(written_types()),
      invocation_(op, attributes_, input_types_, output_types_, target) {
  Plugin::of(op)->prepare(target.device);
}

std::vector<size_t> BoundCall::choose_results(const std::vector<std::string>& wanted) const {
  const std::vector<PortSchema>& ports = op_.schema().outputs;
  std::vector<size_t> results;
  for (const std::string& name : wanted) {
    if (!inferred_[results.emplace_back(port_named(ports, name, "output"))])
      fail("it gives no {} for these inputs", name);
  }
  for (size_t port = 0; wanted.empty() && port < ports.size(); ++port) {
    if (inferred_[port] && !ports[port].intermediate) results.push_back(port);
  }
  return results;
}

PortTypes BoundCall::written_types() const {
  PortTypes types(inferred_.size());
  for (size_t port = 0; port < types.size(); ++port) {
    if (std::ranges::count(results_, port) > 0 || !op_.schema().outputs[port].optional)
      types[port] = &inferred_[port].value().type;
  }
  return types;
}

void BoundCall::run(const Memory& memory) const {
  if (in_use_.test_and_set(std::memory_order_acquire)) {
    Invocation own(op_, attributes_, input_types_, output_types_, target_);
    return run_with(own, memory);
  }
  const auto give_back = [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); };
  const std::unique_ptr<std::atomic_flag, decltype(give_back)> held(&in_use_);
  run_with(invocation_, memory);
}

void BoundCall::run_with(Invocation& invocation, const Memory& memory) const {
  const DeviceScope scope(target_.device);
  for (size_t port = 0; port < input_types_.size(); ++port) invocation.set_input(port, memory.inputs[port]);
  for (size_t port = 0; port < output_types_.size(); ++port) {
    invocation.set_output(port, memory.outputs[port]);
    if (output_types_[port] && op_.schema().outputs[port].accumulates)
      backend_of(target_.device).borrow_queue(memory.stream)->zero(memory.outputs[port], output_types_[port]->bytes());
  }
  invocation.set_workspace(memory.workspace);
  if (!target_.device.is_cpu()) invocation.set_stream(memory.stream, memory.fault);
  invocation.run();
}

}  // namespace opdock
