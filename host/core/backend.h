// Memory and ordered work on one kind of device.
#pragma once

#include <opdock/error.h>
#include <opdock/tensor.h>

#include <functional>
#include <memory>
#include <string>

namespace opdock {

inline constexpr size_t kAlignment = 64;

/// Work runs in the order in which it was queued, and may still be running when a function returns. Host memory that
/// is passed in must stay as it is until wait(). Its device must be the current one.
class Queue {
 public:
  virtual ~Queue() = default;

  /// What a kernel gets as its stream.
  virtual void* stream() const = 0;
  /// Either side may be host memory.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void zero(void* to, size_t bytes) = 0;
  /// For floating dtypes.
  virtual void add(DType dtype, const void* a, const void* b, void* sum, int64_t count) = 0;
  virtual void wait() = 0;
  /// Returns a function that queues what `work` would, at the same addresses. On a GPU that is one launch of a graph.
  virtual std::function<void()> record(const std::function<void()>& work) = 0;
};

/// Another process holds the GPU, in exclusive mode.
class DeviceBusy : public Error {
 public:
  explicit DeviceBusy(const std::string& message) : Error(ErrorKind::device_failure, message) {}
};

/// What was current on a thread before a device was selected.
struct Selection {
  bool changed = false;
  int index = 0;
  void* context = nullptr;
};

class Backend {
 public:
  virtual std::string why_unavailable(int index) const = 0;
  /// Makes a device this thread's current one, or throws.
  virtual Selection select(int index) const = 0;
  virtual int selected() const { return 0; }
  /// Goes back, without starting a device that nobody has used.
  virtual void restore(const Selection& outer) const noexcept = 0;
  /// The rest act on the current device. Memory is aligned to kAlignment.
  virtual std::shared_ptr<void> allocate(size_t bytes) const = 0;
  /// Host memory that a queue can copy to without waiting.
  virtual std::shared_ptr<void> allocate_pinned(size_t bytes) const = 0;
  virtual std::unique_ptr<Queue> make_queue() const = 0;
  /// On someone else's stream.
  virtual std::unique_ptr<Queue> borrow_queue(void* stream) const = 0;

 protected:
  // Trivial, so that a thread which is still in a call while the process exits finds its backend whole.
  ~Backend() = default;
};

const Backend& cpu_backend();
/// Null in a build without CUDA.
const Backend* cuda_backend();
/// Refuses a device that this machine cannot use.
const Backend& backend_of(Device device);

/// Makes a device current while it lives.
class DeviceScope {
 public:
  explicit DeviceScope(Device device)
      : backend_(device.is_cpu() ? nullptr : &backend_of(device)),
        outer_(backend_ ? backend_->select(device.index) : Selection()) {}
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (backend_) backend_->restore(outer_);
  }

 private:
  const Backend* backend_;
  Selection outer_;
};

std::shared_ptr<void> allocate(Device device, size_t bytes);
std::unique_ptr<Queue> make_queue(Device device);

}  // namespace opdock
