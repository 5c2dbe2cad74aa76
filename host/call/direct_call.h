// One call of one op, from tensors to tensors.
#pragma once

#include <opdock/bound_call.h>

#include <functional>

namespace opdock {

/// Makes the output of that name, or kWorkspace, on the call's device.
using Allocate = std::function<Tensor(const TensorType&, std::string_view name)>;
inline constexpr std::string_view kWorkspace = "the workspace";

/// Waits for the op, and returns the outputs that a BoundCall would, on the CPU.
Tensors call_directly(const Op& op, const Tensors& inputs, const Attributes& attributes,
                      const std::vector<std::string>& wanted, const CallOptions& options, const Allocate& allocate);

/// On a GPU: waits for the memory's stream, and throws what its fault record holds.
void run_to_its_end(const BoundCall& call, const BoundCall::Memory& memory);

}  // namespace opdock
