// The newest version of something, which one thread replaces while others go on with the one that they pinned.
#pragma once

#include "core/fork.h"

namespace opdock {

template <class T>
class Latest {
 public:
  std::shared_ptr<const T> pin() const {
    const std::lock_guard lock(changing_);
    return version_;
  }

  void set(std::shared_ptr<const T> version) {
    const std::lock_guard lock(changing_);
    version_.swap(version);  // The old one is freed after the lock.
  }

 private:
  mutable ForkSafeMutex changing_;
  std::shared_ptr<const T> version_;
};

}  // namespace opdock
