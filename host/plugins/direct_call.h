// One call of one op, outside any pipeline.
#pragma once

#include <functional>

#include "plugins/invocation.h"

namespace opdock {

/// The port's index. Refuses an unknown name; `kind` is "input" or "output".
size_t port_named(const std::vector<PortSchema>& ports, std::string_view name, std::string_view kind);

class DirectCall {
 public:
  /// Makes the output of that name, or kWorkspace, on the target's device.
  using Allocate = std::function<Tensor(const TensorType&, std::string_view name)>;
  static constexpr std::string_view kWorkspace = "the workspace";

  /// With nothing `wanted`, it gives all outputs that are not intermediates.
  DirectCall(const Op& op, const Tensors& inputs, const Attributes& attributes, const std::vector<std::string>& wanted,
             const Target& target);

  /// Returns the wanted outputs, on the CPU.
  Tensors run(const Allocate& allocate);

 private:
  Op op_;
  Target target_;
  BoundAttributes attributes_;
  std::vector<std::optional<Tensor>> inputs_;
  PortTypes input_types_;
  std::vector<std::optional<InferredOutput>> inferred_;
  std::vector<bool> wanted_;
};

}  // namespace opdock
