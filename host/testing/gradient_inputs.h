#pragma once

#include <opdock/op.h>

namespace opdock::testing {

/// Every output that the op gives for these inputs, intermediates too.
std::vector<std::string> all_outputs(const Op& op, const Tensors& inputs, const Attributes& attributes);

/// What the op's gradient op reads: its inputs, those `outputs` that it needs, and seeded upstream gradients, which
/// every floating dtype holds exactly.
Tensors gradient_inputs(const Op& op, const Tensors& inputs, const Tensors& outputs);

}  // namespace opdock::testing
