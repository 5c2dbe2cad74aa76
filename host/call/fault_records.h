// Status records in a GPU's memory.
#pragma once

#include <optional>
#include <span>

#include "call/invocation.h"
#include "core/backend.h"

namespace opdock {

/// Their device must be the current one for all but is_raised() and the destructor.
class FaultRecords {
 public:
  struct Raised {
    size_t index;
    opdock_fault fault;
  };

  FaultRecords(Device device, Queue& queue, size_t count)
      : queue_(queue),
        count_(count),
        records_(allocate(device, bytes())),
        pinned_(backend_of(device).allocate_pinned(bytes())) {
    clear();
  }

  size_t size() const { return count_; }
  opdock_fault* record(size_t index) const { return static_cast<opdock_fault*>(records_.get()) + index; }

  /// Queues a copy of the records to the host. It goes to pinned memory, so it waits for nothing, and a graph can
  /// capture it.
  void fetch(Queue& queue) const { queue.copy(pinned_.get(), records_.get(), bytes()); }
  /// In the last copy that has arrived.
  bool is_raised(size_t index) const { return static_cast<const volatile opdock_fault&>(copies()[index]).raised != 0; }

  /// Waits for the queue, and returns the first record that was raised when they were fetched. All are clear
  /// afterwards.
  std::optional<Raised> wait_and_read() {
    queue_.wait();
    for (size_t index = 0; index < count_; ++index) {
      if (!is_raised(index)) continue;
      const Raised raised{index, copies()[index]};
      clear();
      return raised;
    }
    return std::nullopt;
  }

  std::optional<Raised> fetch_and_read() {
    fetch(queue_);
    return wait_and_read();
  }

 private:
  size_t bytes() const { return count_ * sizeof(opdock_fault); }
  std::span<opdock_fault> copies() const { return {static_cast<opdock_fault*>(pinned_.get()), count_}; }

  void clear() {
    std::ranges::fill(copies(), kNoFault);
    queue_.copy(records_.get(), pinned_.get(), bytes());
    queue_.wait();
  }

  Queue& queue_;
  size_t count_;
  std::shared_ptr<void> records_;
  std::shared_ptr<void> pinned_;
};

}  // namespace opdock
