#include "registry/events.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/wording.h"

namespace opdock {

std::string_view name_of(Event::Kind kind) {
  constexpr std::string_view kNames[] = {"loaded", "rejected", "removed", "swapped", "rolled_back", "unloaded"};
  return kNames[static_cast<int>(kind)];
}

std::string Event::text() const { return on_one_line(fmt::format("{} {}: {}", name_of(kind), file.string(), message)); }

std::shared_ptr<void> EventQueue::subscribe(Listener listener) {
  const auto added = std::make_shared<Listener>(std::move(listener));
  std::shared_ptr<void> subscription(added.get(), [queue = shared_from_this(), added](void* /*leaving*/) {
    const std::lock_guard delivering(queue->delivery_.get().mutex);
    const std::lock_guard posting(queue->posting_);
    std::erase(queue->listeners_, added);
  });
  const std::lock_guard lock(posting_);
  listeners_.push_back(added);
  return subscription;
}

void EventQueue::post(Event event) {
  const std::lock_guard lock(posting_);
  pending_.push_back(std::move(event));
}

std::optional<Event> EventQueue::take_next(std::vector<std::shared_ptr<Listener>>& listeners) {
  const std::lock_guard lock(posting_);
  if (pending_.empty()) return std::nullopt;
  listeners = listeners_;
  Event event = std::move(pending_.front());
  pending_.pop_front();
  return event;
}

bool EventQueue::has_listener(const std::shared_ptr<Listener>& listener) {
  const std::lock_guard lock(posting_);
  return std::ranges::count(listeners_, listener) > 0;
}

void EventQueue::deliver() {
  Delivery& delivery = delivery_.get();
  const std::lock_guard lock(delivery.mutex);
  if (delivery.listening_thread.exchange(std::this_thread::get_id()) != std::thread::id()) return;
  for (std::vector<std::shared_ptr<Listener>> listeners; const std::optional<Event> event = take_next(listeners);
       listeners.clear()) {
    for (const std::shared_ptr<Listener>& listener : listeners) {
      try {
        if (has_listener(listener)) (*listener)(*event);
      } catch (...) {
        // One listener's fault must not stop a reload, or the other listeners.
      }
    }
  }
  delivery.listening_thread = std::thread::id();
}

}  // namespace opdock
