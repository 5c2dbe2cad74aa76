// Holds events until no lock is held, so that a listener may use the host.
#pragma once

#include <opdock/event.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/fork.h"

namespace opdock {

class EventQueue : public std::enable_shared_from_this<EventQueue> {
 public:
  using Listener = std::function<void(const Event&)>;

  std::shared_ptr<void> subscribe(Listener listener);
  void post(Event event);
  /// Calls the listeners for all that was posted.
  void deliver();
  /// Whether the calling thread is inside one of them.
  bool is_inside_listener() { return delivery_.get().listening_thread == std::this_thread::get_id(); }

 private:
  // It is held while a listener runs, so that none is called after it has left.
  struct Delivery {
    std::recursive_mutex mutex;
    std::atomic<std::thread::id> listening_thread;
  };

  std::optional<Event> take_next(std::vector<std::shared_ptr<Listener>>& listeners);
  bool has_listener(const std::shared_ptr<Listener>& listener);

  PerProcess<Delivery> delivery_;
  ForkSafeMutex posting_;
  std::deque<Event> pending_;
  std::vector<std::shared_ptr<Listener>> listeners_;
};

}  // namespace opdock
