// An op, by name and range of versions, that follows reloads.
#pragma once

#include <opdock/op.h>

#include <memory>

namespace opdock {

/// A handle, from Registry::live_op. Any threads may use it at once. It takes another version only if that could not
/// break a call, and when no version remains, it keeps the one that it has.
class LiveOp {
 public:
  /// The present version, which stays fixed. Use one for a forward pass and its backward pass.
  Op pin() const;

 private:
  friend class Reloader;
  struct State;
  explicit LiveOp(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace opdock
