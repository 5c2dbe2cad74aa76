#include <opdock/bound_call.h>

#include <atomic>

#include "call/fault_records.h"
#include "call/invocation.h"
#include "core/fail.h"

namespace opdock {

static_assert(kWorkspaceAlignment == OPDOCK_WORKSPACE_ALIGNMENT && kAlignment % kWorkspaceAlignment == 0);
namespace {

BoundCall::Types owned_types(const OpSchema& op, std::span<const std::optional<TypeView>> inputs) {
  if (inputs.size() > op.inputs.size()) fail("it has {} inputs, but was given {}", op.inputs.size(), inputs.size());
  BoundCall::Types types(op.inputs.size());
  for (size_t port = 0; port < inputs.size(); ++port) {
    if (const auto& view = inputs[port]) types[port] = view->owned();
  }
  return types;
}

// A caller that was written for an earlier minor version knows nothing of the last ports.
bool covers(size_t given, const BoundCall::Types& types) {
  const auto is_present = [](const std::optional<TensorType>& type) { return type.has_value(); };
  return given == types.size() ||
         (given < types.size() && std::none_of(types.begin() + given, types.end(), is_present));
}

PortTypes pointers_to(const BoundCall::Types& types) {
  PortTypes pointers;
  for (const std::optional<TensorType>& type : types) pointers.push_back(type ? &*type : nullptr);
  return pointers;
}

BoundAttributes bind_attributes(const OpSchema& op, std::span<const std::optional<Value>> values) {
  if (values.size() > op.attributes.size())
    fail("it has {} attributes, but was given {}", op.attributes.size(), values.size());
  Attributes by_name;
  for (size_t index = 0; index < values.size(); ++index) {
    if (const std::optional<Value>& value = values[index]) by_name[op.attributes[index].name] = *value;
  }
  return {op, by_name};
}

}  // namespace

std::vector<std::optional<InferredOutput>> infer_outputs(const Op& op, const CallSignature& signature) {
  return infer(op, pointers_to(owned_types(op.schema(), signature.inputs)),
               bind_attributes(op.schema(), signature.attributes));
}

struct FaultRecord::State {
  State(const Op& served, Device gpu) : op(Plugin::of(served)->shared_schema(), &served.schema()), device(gpu) {}

  std::shared_ptr<const OpSchema> op;
  Device device;
  std::unique_ptr<Queue> queue = make_queue(device);
  FaultRecords records{device, *queue, 1};
};

FaultRecord::FaultRecord(const Op& op, Device gpu) {
  const DeviceScope scope(gpu);
  state_ = std::make_unique<State>(op, gpu);
}

FaultRecord::FaultRecord(FaultRecord&&) noexcept = default;
FaultRecord& FaultRecord::operator=(FaultRecord&&) noexcept = default;
FaultRecord::~FaultRecord() = default;

bool FaultRecord::is_raised() const { return state_->records.is_raised(0); }

void FaultRecord::check() {
  const DeviceScope scope(state_->device);
  if (const auto raised = state_->records.fetch_and_read())
    throw Error(ErrorKind::bad_data, describe_fault(*state_->op, raised->fault));
}

struct BoundCall::State {
  State(Op bound, const CallSignature& signature, const CallOptions& given)
      : op(std::move(bound)),
        options(given),
        executor(given.executor ? given.executor : make_thread_pool(given.threads)),
        target{given.device, std::min(given.isa.value_or(best_isa()), best_isa()), executor.get()},
        values(signature.attributes.begin(), signature.attributes.end()),
        wanted(signature.outputs.begin(), signature.outputs.end()),
        attributes(bind_attributes(op.schema(), values)),
        inputs(owned_types(op.schema(), signature.inputs)) {
    for (const std::optional<TensorType>& type : inputs) {
      if (type) type->size();  // Only inference can do with an unknown dimension.
    }
    prepare_for(op, target.device);
    choose_outputs(infer(op, pointers_to(inputs), attributes));
    const DeviceScope scope(target.device);
    invocation.emplace(op, attributes, pointers_to(inputs), pointers_to(outputs), target);
  }

  void choose_outputs(const std::vector<std::optional<InferredOutput>>& inferred) {
    const std::vector<PortSchema>& ports = op.schema().outputs;
    for (const std::string& name : wanted) {
      if (!inferred[results.emplace_back(output_position(op.schema(), name))])
        fail("it gives no {} for these inputs", name);
    }
    outputs.resize(ports.size());
    for (size_t port = 0; port < ports.size(); ++port) {
      const std::optional<InferredOutput>& output = inferred[port];
      if (output && wanted.empty() && !ports[port].intermediate) results.push_back(port);
      if (output && (!ports[port].optional || std::ranges::count(results, port) > 0)) outputs[port] = output->type;
    }
  }

  void require_fitting(const Memory& memory) const {
    if (!covers(memory.inputs.size(), inputs) || !covers(memory.outputs.size(), outputs)) {
      fail("it has {} inputs and {} outputs, but was given {} and {} addresses", inputs.size(), outputs.size(),
           memory.inputs.size(), memory.outputs.size());
    }
    if (reinterpret_cast<uintptr_t>(memory.workspace) % kWorkspaceAlignment != 0)
      fail("the workspace is not aligned to {} bytes", kWorkspaceAlignment);
    if (memory.executor && memory.executor->size() > executor->size())
      fail("the executor has {} threads, but the call was bound for {}", memory.executor->size(), executor->size());
    if (target.device.is_cpu()) return;
    if (!memory.fault || memory.fault->state_->device != target.device)
      fail("a call on {} needs a FaultRecord of that device", target.device.name());
    if (!memory.workspace && invocation->workspace_size() > 0)
      fail("on {}, it needs a workspace of {} bytes", target.device.name(), invocation->workspace_size());
  }

  void run_with(Invocation& kernel, const Memory& memory) const {
    const DeviceScope scope(target.device);
    const auto queue = [&] { return backend_of(target.device).borrow_queue(memory.stream); };
    for (size_t port = 0; port < memory.inputs.size(); ++port) kernel.set_input(port, memory.inputs[port]);
    for (size_t port = 0; port < memory.outputs.size(); ++port) {
      kernel.set_output(port, memory.outputs[port]);
      if (const auto& type = outputs[port]; type && op.schema().outputs[port].accumulates)
        queue()->zero(memory.outputs[port], type->bytes());
    }
    const bool allocates = !memory.workspace && kernel.workspace_size() > 0;
    const std::shared_ptr<void> own = allocates ? allocate(kCpu, kernel.workspace_size()) : nullptr;
    kernel.set_workspace(allocates ? own.get() : memory.workspace);
    kernel.set_executor(memory.executor ? *memory.executor : *executor);
    if (target.device.is_cpu()) return kernel.run();

    const FaultRecords& records = memory.fault->state_->records;
    kernel.set_stream(memory.stream, records.record(0));
    kernel.run();
    if (!op.schema().rules.empty()) records.fetch(*queue());
  }

  Op op;
  CallOptions options;
  std::shared_ptr<Executor> executor;
  Target target;
  std::vector<std::optional<Value>> values;
  std::vector<std::string> wanted;
  BoundAttributes attributes;
  Types inputs;
  Types outputs;
  std::vector<size_t> results;
  std::optional<Invocation> invocation;
  std::atomic_flag invocation_in_use;
};

BoundCall::BoundCall(const Op& op, const CallSignature& signature, const CallOptions& options)
    : state_(std::make_unique<State>(op, signature, options)) {}
BoundCall::BoundCall(BoundCall&&) noexcept = default;
BoundCall& BoundCall::operator=(BoundCall&&) noexcept = default;
BoundCall::~BoundCall() = default;

bool BoundCall::fits(const CallSignature& signature, const CallOptions& options) const {
  const auto same = [](const std::optional<TypeView>& view, const std::optional<TensorType>& type) {
    return view ? type && view->dtype == type->dtype && std::ranges::equal(view->shape, type->shape) : !type;
  };
  return covers(signature.inputs.size(), state_->inputs) &&
         std::equal(signature.inputs.begin(), signature.inputs.end(), state_->inputs.begin(), same) &&
         std::ranges::equal(signature.attributes, state_->values) &&
         std::ranges::equal(signature.outputs, state_->wanted) && options == state_->options;
}

const Op& BoundCall::op() const { return state_->op; }
Device BoundCall::device() const { return state_->target.device; }
const BoundCall::Types& BoundCall::output_types() const { return state_->outputs; }
const std::vector<size_t>& BoundCall::results() const { return state_->results; }
size_t BoundCall::workspace_size() const { return state_->invocation->workspace_size(); }

void BoundCall::run(const Memory& memory) const {
  State& state = *state_;
  state.require_fitting(memory);
  if (state.invocation_in_use.test_and_set(std::memory_order_acquire)) {
    Invocation own(state.op, state.attributes, pointers_to(state.inputs), pointers_to(state.outputs), state.target);
    return state.run_with(own, memory);
  }
  const auto give_back = [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); };
  const std::unique_ptr<std::atomic_flag, decltype(give_back)> held(&state.invocation_in_use);
  state.run_with(*state.invocation, memory);
}

}  // namespace opdock
