// Status records in a GPU's memory.
#pragma once

#include <optional>
#include <vector>

#include "core/backend.h"
#include "plugins/invocation.h"

namespace opdock {

class FaultRecords {
 public:
  struct Raised {
    size_t index;
    opdock_fault fault;
  };

  FaultRecords(Device device, Queue& queue, size_t count)
      : queue_(queue), copies_(count), records_(allocate(device, bytes())) {
    clear();
  }

  opdock_fault* record(size_t index) const { return static_cast<opdock_fault*>(records_.get()) + index; }

  /// Waits for the queue, and returns the first record that is raised. All are clear afterwards.
  std::optional<Raised> wait_and_read() {
    queue_.copy(copies_.data(), records_.get(), bytes());
    queue_.wait();
    const auto found = std::ranges::find_if(copies_, [](const opdock_fault& fault) { return fault.raised != 0; });
    if (found == copies_.end()) return std::nullopt;
    const Raised raised{static_cast<size_t>(found - copies_.begin()), *found};
    clear();
    return raised;
  }

 private:
  size_t bytes() const { return copies_.size() * sizeof(opdock_fault); }

  void clear() {
    std::ranges::fill(copies_, kNoFault);
    queue_.copy(records_.get(), copies_.data(), bytes());
    queue_.wait();
  }

  Queue& queue_;
  std::vector<opdock_fault> copies_;
  std::shared_ptr<void> records_;
};

}  // namespace opdock
