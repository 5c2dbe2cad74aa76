#include <opdock/pipeline.h>

#include "core/wording.h"
#include "pipeline/binding.h"
#include "pipeline/live_plan.h"

namespace opdock {

struct Session::State {
  explicit State(std::shared_ptr<Pipeline::State> shared)
      : pipeline(std::move(shared)),
        reader(*pipeline),
        device(reader.pin()->target.device),
        queue(make_queue(device)) {}

  const Tensors& run(const Plan& plan, Counters* counters) {
    const DeviceScope scope(device);
    // The binding keeps its info alive, so unlike a plan's address, that cannot be reused by a later plan.
    if (!binding || binding->info() != plan.info || (inputs_changed && !binding->read_from(inputs))) {
      binding.reset();
      if (!device.is_cpu() && (!faults || faults->size() < plan.steps.size()))
        faults.emplace(device, *queue, plan.steps.size());
      binding.emplace(plan, inputs, sums, *queue, scratch, faults ? &*faults : nullptr);
    }
    inputs_changed = false;
    binding->run(cancellation, counters);
    return binding->outputs();
  }

  // A declared input always lands at the same address on the GPU, so that a graph can be replayed on new data.
  Tensor brought(const std::string& name, const Tensor& tensor) {
    if (!tensor.device().is_cpu() || index_of(reader.pin()->info->inputs, name) < 0) return tensor.to(device);
    const DeviceScope scope(device);
    Tensor landed(tensor.type(), landings[name].reserve(device, tensor.bytes(), 0), device);
    queue->copy(landed.data(), tensor.data(), tensor.bytes());
    queue->wait();
    return landed;
  }

  std::shared_ptr<Pipeline::State> pipeline;
  Pipeline::State::Reader reader;
  Device device;
  std::unique_ptr<Queue> queue;
  Tensors inputs;
  Tensors sums;
  bool inputs_changed = true;
  std::stop_token cancellation;
  std::map<std::string, Scratch> landings;
  Scratch scratch;
  std::optional<FaultRecords> faults;
  std::optional<Binding> binding;
};

Session::Session(const Pipeline& pipeline) : state_(std::make_unique<State>(pipeline.state_)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::set_input(std::string_view name, const Tensor& tensor) {
  auto slot = state_->inputs.find(name);
  if (slot == state_->inputs.end()) slot = state_->inputs.emplace(name, Tensor()).first;
  state_->inputs_changed = true;
  if (const Tensor* output = state_->binding ? state_->binding->output_holding(tensor) : nullptr) {
    // It may only borrow that memory, which new shapes or a reload would free.
    slot->second = Tensor(tensor.type(), tensor.data(), tensor.device(), std::make_shared<Tensor>(*output));
  } else if (tensor.device() == state_->device) {
    slot->second = tensor;  // to() would allocate a shape.
  } else {
    slot->second = Tensor();  // Its memory may be freed on the way.
    slot->second = state_->brought(slot->first, tensor);
  }
}

void Session::set_inputs(const Tensors& inputs) {
  state_->inputs_changed = true;
  std::erase_if(state_->inputs, [&](const auto& entry) { return !inputs.contains(entry.first); });
  for (const auto& [name, tensor] : inputs) set_input(name, tensor);
}

void Session::accumulate(std::string_view output, const Tensor& sums) {
  const std::shared_ptr<const PipelineInfo> now = info();
  if (index_of(now->outputs, output) < 0)
    fail("{}: it has no output {}{}", now->source, in_quotes(output), suggestion(output, names_of(now->outputs)));
  state_->binding.reset();
  state_->sums[std::string(output)] = sums;
}

void Session::limit_memory(size_t bytes) {
  state_->binding.reset();
  state_->scratch = Scratch(bytes);
}

void Session::cancel_on(std::stop_token token) { state_->cancellation = std::move(token); }

const Tensors& Session::run() {
  const auto plan = state_->reader.pin();
  return within(plan->info->source, [&]() -> const Tensors& { return state_->run(*plan, nullptr); });
}

std::vector<KernelCount> Session::run_and_count() {
  const auto plan = state_->reader.pin();
  return within(plan->info->source, [&] {
    Counters counters(state_->device);
    state_->run(*plan, &counters);
    return counters.read();
  });
}

std::shared_ptr<const PipelineInfo> Session::info() const {
  return state_->binding ? state_->binding->info() : state_->reader.pin()->info;
}

size_t Session::scratch_bytes() const { return state_->binding ? state_->binding->scratch_bytes() : 0; }

}  // namespace opdock
