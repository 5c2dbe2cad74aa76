#pragma once

#include <opdock/formats.h>

#include <functional>

namespace opdock {

/// Reads only the tensors that `wanted` accepts; the others may have any dtype.
Safetensors read_safetensors(const std::filesystem::path& file, const std::function<bool(const std::string&)>& wanted);

}  // namespace opdock
