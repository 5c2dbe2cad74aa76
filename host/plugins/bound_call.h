// One op outside any pipeline, bound to types and attributes. The caller owns the memory and the stream.
#pragma once

#include <atomic>
#include <span>

#include "plugins/invocation.h"

namespace opdock {

/// The port's index. Refuses an unknown name; `kind` is "input" or "output".
size_t port_named(const std::vector<PortSchema>& ports, std::string_view name, std::string_view kind);

class BoundCall {
 public:
  using InputTypes = std::vector<std::optional<TensorType>>;

  struct Memory {
    std::span<void* const> inputs;  ///< One for each port, as are the outputs.
    std::span<void* const> outputs;
    void* workspace = nullptr;
    void* stream = nullptr;  ///< This and the next are for a GPU. See Invocation::set_stream.
    opdock_fault* fault = nullptr;
  };

  /// With nothing `wanted`, it gives all outputs that are not intermediates.
  BoundCall(const Op& op, InputTypes inputs, const Attributes& attributes, const std::vector<std::string>& wanted,
            const Target& target);

  const Op& op() const { return op_; }
  const PortTypes& input_types() const { return input_types_; }
  /// Null for an output that is not written.
  const PortTypes& output_types() const { return output_types_; }
  /// The wanted outputs, in the order in which they were asked for.
  const std::vector<size_t>& results() const { return results_; }
  size_t workspace_bytes() const { return invocation_.workspace_bytes(); }

  /// Accumulating outputs start from zero. On a GPU it only queues the work. Any threads may call it at once.
  void run(const Memory& memory) const;

 private:
  std::vector<size_t> choose_results(const std::vector<std::string>& wanted) const;
  PortTypes written_types() const;
  void run_with(Invocation& invocation, const Memory& memory) const;

  Op op_;
  Target target_;
  BoundAttributes attributes_;
  InputTypes inputs_;
  PortTypes input_types_;
  std::vector<std::optional<InferredOutput>> inferred_;
  std::vector<size_t> results_;
  PortTypes output_types_;
  mutable Invocation invocation_;
  mutable std::atomic_flag in_use_;
};

PortTypes pointers_to(const BoundCall::InputTypes& types);

}  // namespace opdock
