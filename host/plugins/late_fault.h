// A status record for calls on a framework's streams, where the host never synchronises.
#pragma once

#include "plugins/fault_records.h"

namespace opdock {

/// Each call is followed by a copy of the record to pinned memory, where a later call sees it without waiting.
class LateFault {
 public:
  explicit LateFault(Device device) : device_(device) {
    const DeviceScope scope(device);
    queue_ = make_queue(device);
    records_.emplace(device, *queue_, 1);
  }

  opdock_fault* record() const { return records_->record(0); }

  /// Queues the copy behind the call. A graph can capture it.
  void follow(void* stream) const {
    const DeviceScope scope(device_);
    records_->fetch(*backend_of(device_).borrow_queue(stream));
  }

  bool is_raised() const { return records_->is_raised(0); }

  /// Reads and clears the record. No call that uses it may still be queued.
  std::optional<opdock_fault> take() {
    const DeviceScope scope(device_);
    const std::optional<FaultRecords::Raised> raised = records_->fetch_and_read();
    return raised ? std::optional(raised->fault) : std::nullopt;
  }

 private:
  Device device_;
  std::unique_ptr<Queue> queue_;
  std::optional<FaultRecords> records_;
};

}  // namespace opdock
