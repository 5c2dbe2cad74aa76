// The threads that kernels borrow. Ours is one pool; a framework's own can be another.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace opdock {

class Executor {
 public:
  using Task = void (*)(void* context, int64_t index, uint32_t worker);

  virtual ~Executor() = default;

  /// How many tasks can run at once, the caller's included. It never changes.
  virtual int size() const = 0;
  /// Runs the task for each index below `count`, in any order, and returns when all have ended. `worker` is below
  /// size(), and no two tasks of one call have the same one at the same time. Any threads may call it at once.
  virtual void parallel_for(int64_t count, Task task, void* context) noexcept = 0;
};

/// One parallel_for, for an executor whose threads have no numbers. At most size() of them call work().
class SharedLoop {
 public:
  SharedLoop(int64_t count, Executor::Task task, void* context) : count_(count), task_(task), context_(context) {}

  /// Runs tasks until none is left to start. A thread that comes late touches only this object.
  void work() noexcept;
  /// Returns when all tasks have ended.
  void wait() const noexcept;

 private:
  int64_t count_;
  Executor::Task task_;
  void* context_;
  std::atomic<int64_t> next_index_ = 0;
  std::atomic<int64_t> ended_ = 0;
  std::atomic<uint32_t> next_worker_ = 0;
};

/// `threads` counts the calling thread, and 0 means available_cores(). They start at the first call that needs them.
std::shared_ptr<Executor> make_thread_pool(int threads);

/// A pool for the whole process, with a thread for each core. Calls that will run on a framework's threads, of which
/// that does not say how many it has, are bound for this.
const std::shared_ptr<Executor>& every_core();

/// The cores that this process may use.
int available_cores();

}  // namespace opdock
