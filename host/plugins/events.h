// Holds events until no lock is held, so that a listener may use the host.
#pragma once

#include <opdock/event.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace opdock {

class EventQueue : public std::enable_shared_from_this<EventQueue> {
 public:
  using Listener = std::function<void(const Event&)>;

  std::shared_ptr<void> subscribe(Listener listener);
  void post(Event event);
  /// Calls the listeners for all that was posted.
  void deliver();

 private:
  std::mutex posting_;
  std::deque<Event> pending_;
  std::recursive_mutex delivering_;  // Also guards what follows, so no listener is called after it has left.
  bool inside_listener_ = false;
  std::vector<std::shared_ptr<Listener>> listeners_;
};

}  // namespace opdock
