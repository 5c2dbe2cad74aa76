// For a plugin's own tests, which go through its built file. opdock_add_plugin_test() links it.
#pragma once

#include <opdock/error.h>
#include <opdock/op.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace opdock::testing {

/// From the plugin file that the environment's OPDOCK_TEST_PLUGIN names.
Op op_under_test(std::string_view name);

/// The CPU with each instruction set that this machine runs, and a GPU if there is one that the op has kernels for.
/// With OPDOCK_REQUIRE_GPU in the environment, it throws rather than leave the GPU out.
std::vector<CallOptions> every_target(const Op& op);
std::string text_of(const CallOptions& target);

/// Seeded float64 and int64 tensors.
Tensor random_normal(Shape shape, uint64_t seed, double deviation = 1);
Tensor random_uniform(Shape shape, uint64_t seed, double low = 0, double high = 1);
Tensor random_integers(Shape shape, uint64_t seed, int64_t low, int64_t high);

/// With every floating tensor converted.
Tensors floats_as(const Tensors& tensors, DType dtype);

/// The op's outputs and all its gradients, for an upstream gradient that is seeded and uneven.
Tensors values_and_gradients(const Op& op, const Tensors& inputs, const Attributes& attributes = {},
                             const CallOptions& target = {});

// Each of these returns a description of the first fault that it finds, or "" if there is none.

/// Of each tensor in `want`: |got - want| <= tolerance * (floor + |want|), and NaN where it is NaN.
std::string difference(const Tensors& got, const Tensors& want, double tolerance, double floor = 1);
std::string difference_in_bits(const Tensors& got, const Tensors& want);
/// Of the gradient op from central finite differences. The inputs should be float64.
std::string gradient_error(const Op& op, const Tensors& inputs, const Attributes& attributes = {},
                           const CallOptions& target = {});
/// The same, of the second derivative from finite differences of the gradient op.
std::string second_derivative_error(const Op& op, const Tensors& inputs, const Attributes& attributes = {},
                                    const CallOptions& target = {});
/// Of each target and floating dtype from the baseline's highest precision on the same rounded inputs, and of one
/// thread from several. `tolerance` is for float32.
std::string disagreement(const Op& op, const Tensors& inputs, const Attributes& attributes = {},
                         double tolerance = 1e-5);
/// Of any kernel that this machine runs, on the op's examples and its gradient op's.
std::string example_failure(const Op& op);

/// The message of the Error that `action` throws, or "" if it throws none.
std::string error_of(const std::function<void()>& action);

}  // namespace opdock::testing
