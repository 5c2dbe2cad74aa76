// Runs an op's worked examples.
#pragma once

#include <opdock/op.h>

#include <optional>
#include <string>

namespace opdock {

/// The relative spacing of a floating dtype's values; 0 for the others.
double rounding_of(DType dtype);

/// Where `got` first differs from `want` by more than tolerance * (floor + |want|), if it does. NaN equals NaN.
std::optional<std::string> first_difference(const Tensor& got, const Tensor& want, double tolerance, double floor = 1);

/// Each floating input in `dtype` where its port takes that, and otherwise in the nearest that it does take.
Tensors inputs_as(const OpSchema& op, const Tensors& inputs, DType dtype);

/// Such as "cpu float32 avx2".
std::string text_of(const KernelSchema& kernel);

/// Throws if the kernel's answer to any example is wrong.
void run_examples(const Op& op, const KernelSchema& kernel, Device device);

}  // namespace opdock
