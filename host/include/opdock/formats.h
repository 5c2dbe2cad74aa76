// Tensor files, and schemas as JSON. Link opdock::formats.
#pragma once

#include <opdock/pipeline.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace opdock {

using Metadata = std::map<std::string, std::string>;

/// Reads the declared tensors that a safetensors or JSON file holds, and ignores its others. A name that ends in
/// .json means JSON, whose numbers take the declared dtypes.
Tensors read_tensors(const std::filesystem::path& file, const std::vector<PipelineInfo::Port>& declared);
/// Writes the whole file, or leaves what was there.
void write_tensors(const std::filesystem::path& file, const Tensors& tensors);

struct Safetensors {
  Tensors tensors;
  Metadata metadata;
};

Safetensors read_safetensors(const std::filesystem::path& file);
void write_safetensors(const std::filesystem::path& file, const Safetensors& content);
Tensor read_npy(const std::filesystem::path& file);

/// What `opdock list --json` prints: {"plugins": [...], "skipped": [...]}.
std::string plugin_files_json(const std::vector<PluginFile>& files);
/// What `opdock describe --json` prints.
std::string op_json(const OpSchema& op, const PluginSchema& plugin);

}  // namespace opdock
