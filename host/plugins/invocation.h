// One kernel, bound to shapes and attributes, and ready to be run any number of times.
#pragma once

#include <opdock/op.h>

#include "core/thread_pool.h"
#include "plugins/inference.h"
#include "plugins/plugin.h"

namespace opdock {

struct Target {
  Device device;
  Isa isa;
  ThreadPool* threads;
};

/// The best of the op's kernels for a first input of `dtype`.
const opdock_kernel& choose_kernel(const Op& op, DType dtype, const Target& target);

inline constexpr opdock_fault kNoFault{sizeof(opdock_fault), 0, 0, 0, 0, 0, 0, 0};

/// Such as "Label[2] is 4; a label must be in [0, 4)".
std::string describe_fault(const OpSchema& op, const opdock_fault& fault);

/// It borrows the plugin, the attributes and the types, and touches none of them when it is destroyed.
class Invocation {
 public:
  Invocation(const Op& op, const BoundAttributes& attributes, const PortTypes& inputs, const PortTypes& outputs,
             const Target& target);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  size_t workspace_bytes() const { return call_.workspace_size; }

  void set_input(size_t port, void* data) { inputs_.set_data(port, data); }
  void set_output(size_t port, void* data) { outputs_.set_data(port, data); }
  void set_workspace(void* workspace) { call_.workspace = workspace; }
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

  const OpSchema& schema_;
  TensorTables inputs_;
  TensorTables outputs_;
  decltype(opdock_kernel::run) run_;
  opdock_call call_{};
  opdock_fault fault_ = kNoFault;
  ErrorBuffer error_;
};

}  // namespace opdock
