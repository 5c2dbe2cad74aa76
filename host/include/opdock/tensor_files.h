// The binary tensor files. Link opdock::host.
#pragma once

#include <opdock/tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace opdock {

using Metadata = std::map<std::string, std::string>;

struct Safetensors {
  Tensors tensors;
  Metadata metadata;
};

Safetensors read_safetensors(const std::filesystem::path& file);
/// Writes the whole file, or leaves what was there.
void write_safetensors(const std::filesystem::path& file, const Safetensors& content);
Tensor read_npy(const std::filesystem::path& file);

}  // namespace opdock
