// A pipeline's config with its "train" key, and the pipelines that are derived from it.
#pragma once

#include <opdock/host.h>

#include "pipeline/config.h"

namespace opdock {

class Recipe {
 public:
  /// Checks the pipeline. The host must outlive the recipe.
  static Recipe from_json(Host& host, Json config, const std::filesystem::path& source);
  /// A model may come from a stranger, so any folder of plugins that it names is ignored, and a file refused.
  /// Its ops are looked for only when a pipeline needs them.
  static Recipe from_model(Host& host, std::string_view text, std::vector<Constant> constants,
                           const std::filesystem::path& file);

  const std::filesystem::path& source() const { return config_.source; }
  /// Those that the constants were read from. They are not read again.
  const std::vector<std::filesystem::path>& constant_files() const { return constant_files_; }
  JsonPlace settings() const { return json_["train"]; }
  std::string loss() const { return json_["loss"].string(); }
  const std::vector<PipelineInfo::Port>& inputs() const { return inputs_; }
  /// Refuses, at `place`, a name that is no input's.
  const TensorType& input_type(const std::string& name, const JsonPlace& place) const;
  /// The name at `place`, which must be that of an input or of a node's output.
  std::string value_named(const JsonPlace& place) const;

  /// If each node that reads this matrix has an op named sparse_OP beside its own, uses that, and returns true. The
  /// input then holds only the values, and two more hold the rest of SparseRows.
  bool take_sparse_rows(const std::string& input);
  static std::string ids_of(const std::string& input) { return "opdock_ids_of_" + input; }
  static std::string starts_of(const std::string& input) { return "opdock_starts_of_" + input; }

  const PipelineConfig& config() const { return config_; }
  /// Of the node at that position in the config.
  Op op_of(size_t node) const;
  /// For a config that was made from config().
  Pipeline plan(PipelineConfig derived, Device device) const;

  /// With only the nodes and inputs that these values need.
  Pipeline pipeline_for(const std::vector<std::string>& values, Device device = kCpu) const;
  /// Gives the loss, and its gradient for each of these inputs.
  Pipeline gradient_pipeline(const std::vector<std::string>& parameters) const;
  /// As a model holds it: with no folders or files, and with each op held to its major version.
  std::string stored_text() const;

 private:
  Recipe(Host& host, JsonPlace json, const std::filesystem::path& source, std::vector<Constant> stored = {});

  Host* host_;
  JsonPlace json_;
  PipelineConfig config_;
  std::vector<std::filesystem::path> constant_files_;
  std::vector<PipelineInfo::Port> inputs_;  ///< As they were declared.
  std::vector<PipelineInfo::Node> nodes_;   ///< Empty for a model, whose config has its versions.
};

}  // namespace opdock
