// A pipeline's current plan, which a reload replaces while other threads run the old one.
//
// Each reader announces the plan that it is using in a slot of its own (a hazard pointer). So a run takes no lock and
// changes no shared counter, an idle reader pins nothing, and plugins are unloaded by the reloading thread alone.
#pragma once

#include <opdock/pipeline.h>

#include <atomic>
#include <memory>
#include <vector>

#include "core/fork.h"
#include "pipeline/plan.h"

namespace opdock {

class Pipeline::State {
 public:
  struct alignas(64) Slot {
    std::atomic<const Plan*> in_use = nullptr;
    std::atomic<uint32_t> fork_depth = 0;  ///< Of the last pin. A run of the parent never ends in a forked child.
    std::atomic<bool> taken = true;
    Slot* next = nullptr;
  };

  /// One thread's access. It must not outlive the state.
  class Reader {
   public:
    explicit Reader(State& state);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { slot_->taken.store(false); }

    /// The plan stays alive until the result is dropped. One at a time.
    auto pin() {
      slot_->fork_depth.store(fork_depth(), std::memory_order_relaxed);
      const Plan* plan = nullptr;
      do {
        plan = state_.current_.load();
        slot_->in_use.store(plan);
      } while (plan != state_.current_.load());
      const auto unpin = [slot = slot_](const Plan*) { slot->in_use.store(nullptr, std::memory_order_release); };
      return std::unique_ptr<const Plan, decltype(unpin)>(plan, unpin);
    }

   private:
    State& state_;
    Slot* slot_;
  };

  State(std::unique_ptr<const Plan> plan, std::shared_ptr<Executor> threads);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  // The rest is for the one thread that reloads.
  const Plan& plan() const { return *plan_; }
  void replace(std::unique_ptr<const Plan> plan);
  /// Frees the replaced plans that no run is using. Returns whether any remain.
  bool free_retired();

 private:
  std::shared_ptr<Executor> threads_;
  std::unique_ptr<const Plan> plan_;
  std::vector<std::unique_ptr<const Plan>> retired_;
  std::atomic<const Plan*> current_;
  std::atomic<Slot*> slots_ = nullptr;
};

}  // namespace opdock
