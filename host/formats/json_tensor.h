// Tensors as JSON lists. The values that are not finite are the strings "NaN", "Infinity" and "-Infinity".
#pragma once

#include <opdock/tensor.h>

#include <string>

#include "core/json.h"

namespace opdock {

/// As JsonPlace::parse, but it also takes those three words without their quotes, as Python writes them.
JsonPlace parse_tensor_json(std::string_view text);

/// The nesting gives the shape. Where an empty list hides inner axes, `declared` supplies them.
Tensor tensor_from_json(const JsonPlace& place, const TensorType& declared);

/// Each number has the fewest digits that read back as the same value.
std::string nested_json(const Tensor& tensor);
std::string flat_json(const Tensor& tensor);

}  // namespace opdock
