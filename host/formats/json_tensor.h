// Tensors as JSON lists. The values that are not finite are the strings "NaN", "Infinity" and "-Infinity".
#pragma once

#include <opdock/tensor.h>

#include <string>

#include "core/json.h"

namespace opdock {

/// As JsonPlace::parse, but it also takes those three words without their quotes, as Python writes them.
JsonPlace parse_tensor_json(std::string_view text);

/// The clients of the inference protocol write null for NaN. In a file, it could stand for an infinity too.
enum class Null { is_refused, is_nan };

/// The nesting gives the shape. Where an empty list hides inner axes, `declared` supplies them.
Tensor tensor_from_json(const JsonPlace& place, const TensorType& declared, Null null = Null::is_refused);

/// Each number has the fewest digits that read back as the same value.
std::string nested_json(const Tensor& tensor);
std::string flat_json(const Tensor& tensor);

}  // namespace opdock
