// The CUDA graphs that sessions have made from one plan. A graph points into its plugins' code, so none may outlive
// the plan, even though an idle session does.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace opdock {

class Replays : public std::enable_shared_from_this<Replays> {
 public:
  using Replay = std::function<void()>;

  /// Keeps it until the result is dropped, or until discard_all().
  std::shared_ptr<const Replay> keep(Replay replay) {
    const std::lock_guard lock(mutex_);
    const auto place = kept_.insert(kept_.end(), std::move(replay));
    return {&*place, [self = shared_from_this(), place](const Replay* /*replay*/) {
              const std::lock_guard leaving(self->mutex_);
              self->kept_.erase(place);
            }};
  }

  /// No session may be running the plan.
  void discard_all() {
    const std::lock_guard lock(mutex_);
    for (Replay& replay : kept_) replay = nullptr;
  }

 private:
  std::mutex mutex_;
  std::list<Replay> kept_;
};

}  // namespace opdock
