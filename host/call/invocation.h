// One kernel, bound to shapes and attributes, and ready to be run any number of times.
#pragma once

#include <opdock/op.h>

#include <stop_token>

#include "call/counters.h"
#include "call/inference.h"
#include "call/plugin.h"

namespace opdock {

struct Target {
  Device device;
  Isa isa;
  Executor* executor;
};

/// The best of the op's kernels for a first input of `dtype`.
const opdock_kernel& choose_kernel(const Op& op, DType dtype, const Target& target);

inline constexpr opdock_fault kNoFault{sizeof(opdock_fault), 0, 0, 0, 0, 0, 0, 0};

/// Such as "Label[2] is 4; a label must be in [0, 4)".
std::string describe_fault(const OpSchema& op, const opdock_fault& fault);

/// It borrows the plugin, the attributes and the types, and touches none of them when it is destroyed. The plugin
/// must have been prepared for the device.
class Invocation {
 public:
  Invocation(const Op& op, const BoundAttributes& attributes, const PortTypes& inputs, const PortTypes& outputs,
             const Target& target);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  size_t workspace_size() const { return call_.workspace_size; }

  void set_input(size_t port, void* data) { inputs_.set_data(port, data); }
  void set_output(size_t port, void* data) { outputs_.set_data(port, data); }
  void set_workspace(void* workspace) { call_.workspace = workspace; }
  /// No larger than the target's.
  void set_executor(Executor& executor) { executor_ = &executor; }
  /// The kernel may return early once a stop is requested there, and leave junk.
  void set_cancellation(const std::stop_token* token) { cancellation_ = token; }
  /// Null, as at first, if nobody is counting.
  void set_counters(Counters* counters) { counters_ = counters; }
  /// For a GPU. `fault` is a clear record in its memory, which the caller reads after it has synchronised.
  void set_stream(void* stream, opdock_fault* fault) {
    call_.stream = stream;
    call_.fault = fault;
  }

  void run() {
    if (const opdock_status status = run_(&call_); status != OPDOCK_OK) raise(status);
  }

 private:
  [[noreturn]] void raise(opdock_status status);
  static void parallel_for(const opdock_call* call, int64_t count, opdock_task task, void* context) noexcept;
  static const void* find_extension(const opdock_call* call, const char* name) noexcept;

  const OpSchema& schema_;
  Executor* executor_;
  const std::stop_token* cancellation_ = nullptr;
  Counters* counters_ = nullptr;
  TensorTables inputs_;
  TensorTables outputs_;
  decltype(opdock_kernel::run) run_;
  opdock_call call_{};
  opdock_fault fault_ = kNoFault;
  ErrorBuffer error_;
};

}  // namespace opdock
