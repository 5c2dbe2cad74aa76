#include "pipeline/live_plan.h"

namespace opdock {

Pipeline::State::Reader::Reader(State& state) : state_(state), slot_(state.slots_.load()) {
  while (slot_ && slot_->taken.exchange(true)) slot_ = slot_->next;
  if (slot_) return;
  slot_ = new Slot{.next = state.slots_.load()};
  while (!state.slots_.compare_exchange_weak(slot_->next, slot_)) {
  }
}

Pipeline::State::State(std::unique_ptr<const Plan> plan, std::shared_ptr<Executor> threads)
    : threads_(std::move(threads)), plan_(std::move(plan)), current_(plan_.get()) {}

Pipeline::State::~State() {
  for (const Slot* slot = slots_.load(); slot;) delete std::exchange(slot, slot->next);
}

void Pipeline::State::replace(std::unique_ptr<const Plan> plan) {
  retired_.push_back(std::exchange(plan_, std::move(plan)));
  current_.store(plan_.get());
}

bool Pipeline::State::free_retired() {
  std::erase_if(retired_, [&](const std::unique_ptr<const Plan>& plan) {
    for (const Slot* slot = slots_.load(); slot; slot = slot->next) {
      if (slot->in_use.load() == plan.get() && slot->fork_depth.load() == fork_depth()) return false;
    }
    return true;
  });
  return !retired_.empty();
}

std::shared_ptr<const PipelineInfo> Pipeline::info() const { return State::Reader(*state_).pin()->info; }

Tensors Pipeline::run(const Tensors& inputs) const {
  Session session(*this);
  session.set_inputs(inputs);
  Tensors outputs = session.run();
  for (auto& [name, tensor] : outputs) tensor = tensor.to(kCpu);
  return outputs;
}

}  // namespace opdock
