// One call of one op, from tensors to tensors.
#pragma once

#include <functional>

#include "plugins/bound_call.h"

namespace opdock {

/// Makes the output of that name, or kWorkspace, on the target's device.
using Allocate = std::function<Tensor(const TensorType&, std::string_view name)>;
inline constexpr std::string_view kWorkspace = "the workspace";

/// Waits for the op, and returns the outputs that a BoundCall would, on the CPU.
Tensors call_directly(const Op& op, const Tensors& inputs, const Attributes& attributes,
                      const std::vector<std::string>& wanted, const Target& target, const Allocate& allocate);

}  // namespace opdock
