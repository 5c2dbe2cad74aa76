// The threads that kernels borrow.
#pragma once

#include <opdock/plugin.h>

#include <atomic>
#include <cstdint>

namespace opdock {

inline constexpr int kMostThreads = 1024;

/// The cores that this process may use.
int available_cores();

/// Starts its threads at the first call that can use them, and again in a forked child. If the system refuses some,
/// it makes do with fewer.
class ThreadPool {
 public:
  /// `size` counts the calling thread. 0 means available_cores().
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// As the ABI's parallel_for. Any threads may call it at once. The caller works too, and never waits for a thread
  /// that has not started on its tasks.
  void parallel_for(int64_t count, opdock_task task, void* context);

 private:
  class Workers;
  /// Null if there is no memory for them.
  Workers* workers();

  int size_;
  std::atomic<Workers*> workers_ = nullptr;
};

}  // namespace opdock
