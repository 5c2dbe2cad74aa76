// Tensor files, and schemas as JSON. Link opdock::formats.
#pragma once

#include <opdock/pipeline.h>
#include <opdock/tensor_files.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace opdock {

/// Reads the declared tensors that a safetensors or JSON file holds, and ignores its others. A name that ends in
/// .json means JSON, whose numbers take the declared dtypes.
Tensors read_tensors(const std::filesystem::path& file, const std::vector<PipelineInfo::Port>& declared);
/// Writes the whole file, or leaves what was there.
void write_tensors(const std::filesystem::path& file, const Tensors& tensors);

/// What `opdock list --json` prints: {"plugins": [...], "skipped": [...]}.
std::string plugin_files_json(const std::vector<PluginFile>& files);
/// What `opdock describe --json` prints.
std::string op_json(const OpSchema& op, const PluginSchema& plugin);

}  // namespace opdock
