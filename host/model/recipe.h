// A pipeline's config with its "train" key, and the pipelines that are derived from it.
#pragma once

#include <opdock/host.h>

#include "pipeline/config.h"

namespace opdock {

class Recipe {
 public:
  /// Checks the pipeline. The host must outlive the recipe.
  static Recipe from_file(Host& host, const std::filesystem::path& file);
  /// A model may come from a stranger, so any folder of plugins that it names is ignored, and a file refused.
  static Recipe from_model(Host& host, std::string_view text, std::vector<Constant> constants,
                           const std::filesystem::path& file);

  const std::filesystem::path& source() const { return config_.source; }
  /// Those that the constants were read from. They are not read again.
  const std::vector<std::filesystem::path>& constant_files() const { return constant_files_; }
  JsonPlace settings() const { return json_["train"]; }
  std::string loss() const { return json_["loss"].string(); }
  const std::vector<PipelineInfo::Port>& inputs() const { return info_->inputs; }
  /// Refuses, at `place`, a name that is no input's.
  const TensorType& input_type(const std::string& name, const JsonPlace& place) const;
  /// The name at `place`, which must be that of an input or of a node's output.
  std::string value_named(const JsonPlace& place) const;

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
  std::shared_ptr<const PipelineInfo> info_;
};

}  // namespace opdock
