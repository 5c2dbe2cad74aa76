// The binary tensor formats. Pipelines read their constants from them, so they are a part of opdock::host.
#pragma once

#include <opdock/tensor_files.h>

#include <functional>

#include "core/file.h"

namespace opdock {

using IsWanted = std::function<bool(const std::string&)>;

// Errors from these two do not name the file.
/// Reads only the tensors that `wanted` accepts; the others may have any dtype.
Safetensors safetensors_in(const File& file, const IsWanted& wanted);
Tensor npy_in(const File& file);

/// In any letter case. `extension` begins with its dot.
bool has_extension(const std::filesystem::path& file, const char* extension);
/// Tells one content from another.
size_t hash_of(const Safetensors& content);

}  // namespace opdock
