// What lets a forked child go on, although the parent's other threads have not come along.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace opdock {

/// How many forks lie between the program's start and this process.
uint32_t fork_depth();

/// A fork waits until no thread holds one. So a child finds it free, and what it guards whole. Its holder must not
/// wait for a thread that may be forking, and so must call no listener.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// A T that a forked child makes anew. The parent's is left as it is there: its locks may be held, and its threads
/// cannot be joined.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Held* held = held_.load(); held && held->depth == fork_depth()) delete held;
  }

  /// `make` returns the T, if this process has none yet.
  template <class Make>
  T& get(const Make& make) {
    Held* held = held_.load();
    if (held && held->depth == fork_depth()) return held->value;
    std::unique_ptr<Held> fresh(new Held{fork_depth(), make()});
    return (held_.compare_exchange_strong(held, fresh.get()) ? fresh.release() : held)->value;
  }
  T& get() {
    return get([] { return T(); });
  }

 private:
  struct Held {
    uint32_t depth;
    T value;
  };
  std::atomic<Held*> held_ = nullptr;
};

}  // namespace opdock
