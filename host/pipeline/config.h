// A pipeline as its JSON states it, before any op is looked up.
#pragma once

#include <opdock/schema.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "registry/search_path.h"
#include "registry/version_range.h"

namespace opdock {

inline constexpr int kPipelineFormat = 1;
inline constexpr size_t kLargestConfig = size_t{16} << 20;
inline constexpr size_t kMostNodes = 4096;

struct InputConfig {
  std::string name;
  TensorType type;
  std::vector<std::string> symbols;  ///< For each axis: its name, or empty for a fixed size.

  /// Such as `float32 [N, 1]`.
  std::string text() const;
};

struct Constant {
  std::string name;
  std::filesystem::path file{};  ///< Empty for one that never changes, such as a model's.
  std::string tensor{};          ///< Its name in that file.
  Tensor value{};                ///< On the CPU. ConstantFiles sets it, or else says why not.
  std::optional<Error> failure{};
};

struct NodeConfig {
  std::string op;
  VersionRange version;
  Attributes attributes;
  std::map<std::string, std::string> inputs;  ///< From port to value.
  std::map<std::string, std::string> outputs;
};

struct PipelineConfig {
  std::filesystem::path source;
  SearchPath plugins;
  bool allows_world_writable = false;
  std::vector<InputConfig> inputs;
  std::vector<Constant> constants;
  std::vector<NodeConfig> nodes;
  std::optional<std::string> loss;
  std::vector<std::string> outputs;
};

/// Errors give the place in the text, but not the file. No other file is read.
PipelineConfig parse_config(std::string_view text, const std::filesystem::path& source);
PipelineConfig read_config(const JsonPlace& root, const std::filesystem::path& source);

/// A config that gives these values, with only the nodes, inputs and constants that they need.
PipelineConfig part_for(PipelineConfig config, const std::vector<std::string>& values);

}  // namespace opdock
