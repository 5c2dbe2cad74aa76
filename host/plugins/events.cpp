#include "plugins/events.h"

#include <fmt/core.h>

#include <utility>

#include "core/wording.h"

namespace opdock {

std::string_view name_of(Event::Kind kind) {
  constexpr std::string_view kNames[] = {"loaded", "rejected", "removed", "swapped", "rolled_back", "unloaded"};
  return kNames[static_cast<int>(kind)];
}

std::string Event::text() const { return on_one_line(fmt::format("{} {}: {}", name_of(kind), file.string(), message)); }

std::shared_ptr<void> EventQueue::subscribe(Listener listener) {
  const std::lock_guard lock(delivering_);
  Listener* const added = listeners_.emplace_back(std::make_shared<Listener>(std::move(listener))).get();
  return {added, [queue = shared_from_this()](Listener* leaving) {
            const std::lock_guard leaving_lock(queue->delivering_);
            std::erase_if(queue->listeners_, [&](const auto& each) { return each.get() == leaving; });
          }};
}

void EventQueue::post(Event event) {
  const std::lock_guard lock(posting_);
  pending_.push_back(std::move(event));
}

void EventQueue::deliver() {
  const std::lock_guard lock(delivering_);
  if (std::exchange(inside_listener_, true)) return;
  for (std::unique_lock posting(posting_); !pending_.empty(); posting.lock()) {
    const Event event = std::move(pending_.front());
    pending_.pop_front();
    posting.unlock();
    for (const auto& listener : std::vector(listeners_)) {
      try {
        if (std::ranges::count(listeners_, listener) > 0) (*listener)(event);
      } catch (...) {
        // One listener's fault must not stop a reload, or the other listeners.
      }
    }
  }
  inside_listener_ = false;
}

}  // namespace opdock
