#include "pipeline/binding.h"

#include "core/file.h"
#include "core/wording.h"

namespace opdock {
namespace {

struct NamedSize {
  int64_t size;
  std::string_view input;
};

void check_input(const InputConfig& declared, const TensorType& given, std::map<std::string_view, NamedSize>& sizes) {
  const auto fits = [](int64_t wanted, int64_t extent) { return wanted == kUnknownDim || wanted == extent; };
  if (given.dtype != declared.type.dtype || !std::ranges::equal(declared.type.shape, given.shape, fits)) {
    fail("it is declared as {}, but the data is {}", declared.text(), text_of(given));
  }
  for (size_t axis = 0; axis < given.shape.size(); ++axis) {
    const std::string& symbol = declared.symbols[axis];
    if (symbol.empty()) continue;
    const NamedSize& first = sizes.try_emplace(symbol, NamedSize{given.shape[axis], declared.name}).first->second;
    if (first.size == given.shape[axis]) continue;
    fail("it is declared as {}, and the data is {}, but {} is {} in {}", declared.text(), text_of(given), symbol,
         first.size, first.input);
  }
}

}  // namespace

std::byte* Scratch::reserve(Device device, size_t bytes, size_t other_bytes) {
  if (bytes + other_bytes > run_limit_) {
    fail(ErrorKind::limit, "the run would need {} of memory, and the limit is {}", text_of_bytes(bytes + other_bytes),
         text_of_bytes(run_limit_));
  }
  if (!memory_ || bytes > capacity_) {
    memory_.reset();
    memory_ = allocate(device, bytes);
    capacity_ = bytes;
  }
  return static_cast<std::byte*>(memory_.get());
}

Binding::Binding(const Plan& plan, const Tensors& inputs, const Tensors& sums, Queue& queue, Scratch& scratch,
                 FaultRecords* faults)
    : plan_(plan),
      info_(plan.info),
      queue_(queue),
      faults_(faults),
      types_(plan.graph.types.size()),
      addresses_(types_.size()) {
  infer_types(inputs);
  bind_kernels();
  place_values(sums, scratch);
  read_from(inputs);
}

void Binding::infer_types(const Tensors& inputs) {
  std::map<std::string_view, NamedSize> sizes;
  ValueId value = 0;
  for (const InputConfig& declared : plan_.config->inputs) {
    within("inputs." + declared.name, [&] {
      const auto given = inputs.find(declared.name);
      if (given == inputs.end()) fail("no data was given for it; it is declared as {}", declared.text());
      check_input(declared, given->second.type(), sizes);
      types_[value++] = given->second.type();
    });
  }
  for (const Tensor& constant : plan_.constants) types_[value++] = constant.type();
  for (const Step& step : plan_.graph.steps) {
    infer_step(step, types_);
    if (step.kind == Step::Kind::add && types_[step.inputs[0]] != types_[step.inputs[1]]) {
      fail("two gradients of one value are {} and {}", text_of(types_[step.inputs[0]]),
           text_of(types_[step.inputs[1]]));
    }
  }
}

void Binding::bind_kernels() {
  for (const Step& step : plan_.steps) {
    std::unique_ptr<Invocation>& invocation = invocations_.emplace_back();
    if (!step.op) continue;
    within(step.place, [&] {
      invocation = std::make_unique<Invocation>(*step.op, *step.attributes, types_of(step.inputs, types_),
                                                types_of(step.outputs, types_), plan_.target);
    });
    invocation->set_cancellation(&cancellation_);
    if (faults_) invocation->set_stream(queue_.stream(), faults_->record(invocations_.size() - 1));
  }
}

// One for each value, and then one for each step's workspace. Values that outlive a run are left empty.
std::vector<Lifetime> Binding::lifetimes() const {
  std::vector<Lifetime> buffers(types_.size() + plan_.steps.size());
  for (int index = 0; index < std::ssize(plan_.steps); ++index) {
    const Step& step = plan_.steps[index];
    if (step.kind == Step::Kind::ones) continue;
    for (const ValueId value : step.outputs) {
      if (value != kNoValue) buffers[value] = {types_[value].bytes(), index, index};
    }
    for (const ValueId value : step.inputs) {
      if (value != kNoValue) buffers[value].last_step = index;
    }
    if (step.op) buffers[types_.size() + index] = {invocations_[index]->workspace_size(), index, index};
  }
  for (const ValueId value : plan_.graph.outputs) buffers[value] = {};
  return buffers;
}

void Binding::place_values(const Tensors& sums, Scratch& scratch) {
  const Device device = plan_.target.device;
  std::vector<ValueId> ones;
  for (const Step& step : plan_.steps) {
    if (step.kind == Step::Kind::ones) ones.push_back(step.outputs[0]);
  }
  size_t lasting_bytes = 0;
  for (const ValueId value : plan_.graph.outputs) lasting_bytes += types_[value].bytes();
  for (const ValueId value : ones) lasting_bytes += types_[value].bytes();

  std::vector<Lifetime> buffers = lifetimes();
  scratch_bytes_ = lay_out(buffers);
  std::byte* const block = scratch.reserve(device, scratch_bytes_, lasting_bytes);
  for (size_t value = 0; value < types_.size(); ++value) addresses_[value] = block + buffers[value].offset;
  for (size_t index = 0; index < plan_.constants.size(); ++index)
    addresses_[plan_.config->inputs.size() + index] = plan_.constants[index].data();
  for (const ValueId value : ones)
    addresses_[value] = ones_.emplace_back(Tensor::filled(types_[value], 1).to(device)).data();
  for (size_t index = 0; index < plan_.graph.outputs.size(); ++index)
    place_output(plan_.config->outputs[index], plan_.graph.outputs[index], sums);
  for (size_t index = 0; index < invocations_.size(); ++index) {
    if (invocations_[index]) invocations_[index]->set_workspace(block + buffers[types_.size() + index].offset);
  }
}

void Binding::place_output(const std::string& name, ValueId value, const Tensors& sums) {
  const Device device = plan_.target.device;
  const auto given = sums.find(name);
  const Tensor& output = outputs_[name] = given == sums.end() ? Tensor(types_[value], device) : given->second;
  addresses_[value] = output.data();
  if (given == sums.end()) return;
  if (output.type() != types_[value] || output.device() != device || !is_floating(output.dtype())) {
    fail("{} is {} on {}, so it cannot be added to {} on {}", name, text_of(types_[value]), device.name(),
         text_of(output.type()), output.device().name());
  }
  const auto is_among = [&](std::vector<ValueId> Step::*list) {
    return std::ranges::any_of(plan_.steps,
                               [&](const Step& step) { return std::ranges::count(step.*list, value) > 0; });
  };
  if (is_among(&Step::accumulated) && !is_among(&Step::inputs)) return added_in_place_.push_back(value);
  addresses_[value] = added_after_.emplace_back(Tensor(types_[value], device), output).first.data();
}

const Tensor* Binding::output_holding(const Tensor& tensor) const {
  const auto address = [](const Tensor& each) { return reinterpret_cast<uintptr_t>(each.data()); };
  for (const auto& [name, output] : outputs_) {
    if (address(tensor) < address(output) + output.bytes() && address(output) < address(tensor) + tensor.bytes())
      return &output;
  }
  return nullptr;
}

void* Binding::readable_address(ValueId input, const Tensor& given) {
  const auto known = fed_back_.find(input);
  if (known != fed_back_.end() && known->second.first == given.data()) return known->second.second.data();
  if (output_holding(given))
    return (fed_back_[input] = {given.data(), Tensor(given.type(), given.device())}).second.data();
  if (known != fed_back_.end()) fed_back_.erase(known);
  return given.data();
}

bool Binding::read_from(const Tensors& inputs) {
  ValueId value = 0;
  for (const InputConfig& declared : plan_.config->inputs) {
    const auto given = inputs.find(declared.name);
    if (given == inputs.end() || given->second.type() != types_[value]) return false;
    void* const address = readable_address(value, given->second);
    if (std::exchange(addresses_[value++], address) == address) continue;
    replay_ = nullptr;
    has_run_here_ = false;
  }
  for (size_t index = 0; index < invocations_.size(); ++index) {
    const Step& step = plan_.steps[index];
    for (size_t port = 0; step.op && port < step.inputs.size(); ++port) {
      if (step.inputs[port] != kNoValue) invocations_[index]->set_input(port, addresses_[step.inputs[port]]);
    }
    for (size_t port = 0; step.op && port < step.outputs.size(); ++port) {
      if (step.outputs[port] != kNoValue) invocations_[index]->set_output(port, addresses_[step.outputs[port]]);
    }
  }
  return true;
}

void Binding::run_step(const Step& step, Invocation* invocation) {
  const ValueId result = step.outputs[0];
  switch (step.kind) {
    case Step::Kind::op:
      for (const ValueId value : step.accumulated) {
        if (std::ranges::count(added_in_place_, value) == 0) queue_.zero(addresses_[value], types_[value].bytes());
      }
      invocation->set_counters(counters_);
      return invocation->run();
    case Step::Kind::add:
      return queue_.add(types_[result].dtype, addresses_[step.inputs[0]], addresses_[step.inputs[1]],
                        addresses_[result], types_[result].size());
    case Step::Kind::copy: return queue_.copy(addresses_[result], addresses_[step.inputs[0]], types_[result].bytes());
    case Step::Kind::ones: return;
  }
}

void Binding::run_steps() {
  for (const auto& [input, places] : fed_back_) queue_.copy(places.second.data(), places.first, places.second.bytes());
  for (size_t index = 0; index < invocations_.size(); ++index) {
    const Step& step = plan_.steps[index];
    within(step.place, [&] { run_step(step, invocations_[index].get()); });
    // The step may have left junk, which the next must not read.
    if (cancellation_.stop_requested()) fail(ErrorKind::limit, "the run was cancelled");
  }
  for (const auto& [part, sums] : added_after_)
    queue_.add(sums.dtype(), sums.data(), part.data(), sums.data(), sums.size());
}

// Making a graph costs several runs' launches, so only a run that repeats the last one makes it.
void Binding::queue_on_gpu() {
  const auto queue_all = [this] {
    run_steps();
    faults_->fetch(queue_);
  };
  if (counters_) return queue_all();  // A graph would keep their addresses, or their absence.
  if (!replay_ && std::exchange(has_run_here_, true)) replay_ = plan_.replays->keep(queue_.record(queue_all));
  replay_ ? (*replay_)() : queue_all();
}

void Binding::run(const std::stop_token& cancellation, Counters* counters) {
  counters_ = counters;
  if (!faults_) {
    cancellation_ = cancellation;  // A GPU's work cannot be called back, and half of it must not become a graph.
    return run_steps();
  }
  try {
    queue_on_gpu();
  } catch (const Error&) {
    faults_->fetch_and_read();  // The plan must stay pinned until the work that was queued has ended.
    throw;
  }
  if (const auto raised = faults_->wait_and_read()) {
    const Step& step = plan_.steps[raised->index];
    fail(ErrorKind::bad_data, "{}: {}", step.place, describe_fault(step.op.value().schema(), raised->fault));
  }
}

}  // namespace opdock
