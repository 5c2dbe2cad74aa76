#pragma once

#include <map>

#include "plugins/invocation.h"

namespace opdock::python {

/// All direct calls with one thread count share a pool. The GIL must be held.
inline Target target_for(Device device, int threads) {
  // Never destroyed: a daemon thread may still be in a call when the process ends.
  static auto& pools = *new std::map<int, ThreadPool>;
  return {device, best_isa(), &pools.try_emplace(threads, threads).first->second};
}

}  // namespace opdock::python
