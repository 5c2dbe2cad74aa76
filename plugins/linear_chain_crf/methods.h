// The three methods of README.md, and the counters that say how many chains each has solved.
#pragma once

#include <opdock/sdk/kernel.h>

OPDOCK_KERNELS_BEGIN

/// Each is tried if the one before it fails its guard.
enum class Method { scaled, extended_range, log_domain };

/// They are in the memory of the call's device, and null unless the host is counting.
struct MethodCounters {
  uint64_t* scaled = nullptr;
  uint64_t* extended_range = nullptr;
  uint64_t* log_domain = nullptr;

  explicit MethodCounters(const Call& call) : scaled(call.counter("scaled")) {
    if (!scaled) return;
    extended_range = call.counter("extended_range");
    log_domain = call.counter("log_domain");
  }

  OPDOCK_INLINE uint64_t* of(Method method) const {
    return method == Method::scaled ? scaled : method == Method::extended_range ? extended_range : log_domain;
  }

  /// For one thread of those that solved the chain.
  OPDOCK_KERNEL_INLINE void add_one(Method method) const {
    uint64_t* const counter = of(method);
    if (!counter) return;
#if defined(OPDOCK_BACKEND_CUDA)
    atomicAdd(reinterpret_cast<unsigned long long*>(counter), 1ULL);
#else
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
#endif
  }
};

OPDOCK_KERNELS_END
