// The threads that kernels borrow.
#pragma once

#include <opdock/executor.h>

#include "core/fork.h"

namespace opdock {

inline constexpr int kMostThreads = 1024;

/// Starts its threads at the first call that can use them, and again in a forked child. If the system refuses some,
/// it makes do with fewer.
class ThreadPool final : public Executor {
 public:
  /// `size` counts the calling thread. 0 means available_cores().
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override;

  int size() const override { return size_; }
  /// The caller works too, and never waits for a thread that has not started on its tasks.
  void parallel_for(int64_t count, Task task, void* context) noexcept override;

 private:
  class Workers;
  /// Null if there is no memory for them.
  Workers* workers();

  int size_;
  PerProcess<std::unique_ptr<Workers>> workers_;
};

}  // namespace opdock
