// A pipeline with all that it needs to predict from raw columns, and the one file that holds them.
#pragma once

#include <opdock/tensor_files.h>

#include "model/data_options.h"
#include "model/parameter.h"

namespace opdock {

/// The newest. A model is saved in the oldest that can hold it.
inline constexpr int kModelFormat = 2;

struct Model {
  /// One that has learnt nothing yet.
  explicit Model(Recipe given);

  static Model load(Host& host, const std::filesystem::path& file);
  /// The two halves of load().
  static Safetensors content_of(const std::filesystem::path& file);
  static Model from(Host& host, Safetensors content, const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;

  /// Those whose weights L1 or a count has left at 0. Examples that were encoded before are then of no use.
  void forget_unused_features();

  /// How to read a data file for it.
  DataOptions reading(const std::string& encoding, bool needs_label) const;
  /// Every input of the pipeline, for these examples.
  Tensors inputs_for(const Examples& examples) const;

  Recipe recipe;
  DataOptions data;
  Feeds feeds;
  std::vector<Parameter> parameters;
};

}  // namespace opdock
