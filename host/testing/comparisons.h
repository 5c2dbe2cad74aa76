// The parts of testing.h that `opdock check` uses on their own.
#pragma once

#include <opdock/op.h>

#include "call/inference.h"

namespace opdock::testing {

double largest_finite(const Tensor& tensor);
/// Such as ", where X is 2 and Y is 0", of the inputs that have this shape. With none, it is empty.
std::string inputs_at(const Tensors& inputs, const Shape& shape, int64_t at);
/// What a tolerance is a share of, beside the element itself, for a result of values_and_gradients().
double error_floor(std::string_view name, const Tensor& wanted);

bool has_kernel(const Op& op, DeviceKind device, DType dtype);
/// The most precise dtype that the op has a CPU kernel for.
DType exact_dtype(const Op& op);

/// Every output that the op gives for these inputs, intermediates too.
std::vector<std::string> all_outputs(const Op& op, const Tensors& inputs, const Attributes& attributes);

/// What the op's gradient op reads: its inputs, those `outputs` that it needs, and seeded upstream gradients, which
/// every floating dtype holds exactly.
Tensors gradient_inputs(const Op& op, const Tensors& inputs, const Tensors& outputs);

/// The same, after running the op for those outputs.
Tensors gradient_inputs(const Op& op, const Tensors& inputs, const Attributes& attributes, const CallOptions& target);

/// The two halves of disagreement().
std::string difference_between_kernels(const Op& op, const Tensors& inputs, const Attributes& attributes,
                                       double tolerance);
std::string difference_between_runs(const Op& op, const Tensors& inputs, const Attributes& attributes);

}  // namespace opdock::testing
