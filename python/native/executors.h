#pragma once

#include <opdock/executor.h>

#include <map>

namespace opdock::python {

/// All direct calls with one thread count share a pool. The GIL must be held.
inline const std::shared_ptr<Executor>& executor_with(int threads) {
  // Never destroyed: a daemon thread may still be in a call when the process ends.
  static auto& pools = *new std::map<int, std::shared_ptr<Executor>>;
  std::shared_ptr<Executor>& pool = pools[threads];
  if (!pool) pool = make_thread_pool(threads);
  return pool;
}

}  // namespace opdock::python
