#include "model/recipe.h"

#include <nlohmann/json.hpp>

#include "core/wording.h"
#include "pipeline/pipeline_follower.h"

namespace opdock {
namespace {

Json without_folders(Json config) {
  if (!config.is_object()) return config;
  config.erase("plugins");
  config.erase("allow_world_writable_plugins");
  return config;
}

}  // namespace

Recipe::Recipe(Host& host, JsonPlace json, const std::filesystem::path& source, std::vector<Constant> stored)
    : host_(&host),
      json_(std::move(json)),
      config_(within_file(source, [&] { return read_config(json_, source); })),
      constant_files_(files_of(config_.constants)) {
  ConstantFiles().read_now(config_.constants);
  for (Constant& constant : config_.constants) constant.file.clear();
  std::ranges::move(stored, std::back_inserter(config_.constants));
  for (const InputConfig& input : config_.inputs) inputs_.push_back({input.name, input.type});
  within_file(source, [&] {
    settings().allow_keys({"data", "feed", "parameters", "predict", "optimiser", "metrics"});
    loss();
  });
}

Recipe Recipe::from_json(Host& host, Json config, const std::filesystem::path& source) {
  Recipe recipe(host, JsonPlace(std::move(config)), source);
  recipe.nodes_ = plan_pipeline(host, recipe.config_).info()->nodes;
  return recipe;
}

Recipe Recipe::from_model(Host& host, std::string_view text, std::vector<Constant> constants,
                          const std::filesystem::path& file) {
  Json config = without_folders(within_file(file, [&] { return parse_json(text); }));
  if (config.contains("constants"))
    fail(ErrorKind::bad_file, "{}: constants: a model holds its own tensors, and may name no other file",
         file.string());
  return {host, JsonPlace(std::move(config)), file, std::move(constants)};
}

const TensorType& Recipe::input_type(const std::string& name, const JsonPlace& place) const {
  const int index = index_of(inputs(), name);
  if (index < 0) place.refuse("the pipeline has no input {}{}", in_quotes(name), suggestion(name, names_of(inputs())));
  return inputs()[index].type;
}

std::string Recipe::value_named(const JsonPlace& place) const {
  std::vector<std::string> values = names_of(inputs());
  for (const NodeConfig& node : config_.nodes) {
    for (const auto& [port, value] : node.outputs) values.push_back(value);
  }
  return values[place.choice(values)];
}

Op Recipe::op_of(size_t node) const {
  const VersionRange& allowed = config_.nodes[node].version;
  return host_->op(config_.nodes[node].op,
                   (nodes_.empty() ? allowed : allowed.or_major_of(nodes_[node].version)).text());
}

bool Recipe::take_sparse_rows(const std::string& input) {
  if (index_of(config_.inputs, ids_of(input)) >= 0) return true;
  PipelineConfig sparse = config_;
  InputConfig& values = sparse.inputs[index_of(sparse.inputs, input)];
  values = {input, {values.type.dtype, {kUnknownDim}}, {ids_of(input)}};
  sparse.inputs.push_back({ids_of(input), {DType::int32, {kUnknownDim}}, {ids_of(input)}});
  sparse.inputs.push_back({starts_of(input), {DType::int64, {kUnknownDim}}, {starts_of(input)}});
  std::vector<std::string> products;
  for (NodeConfig& node : sparse.nodes) {
    if (std::ranges::none_of(node.inputs, [&](const auto& wire) { return wire.second == input; })) continue;
    node.op.insert(0, "sparse_");
    node.inputs.insert({{"Ids", ids_of(input)}, {"Offsets", starts_of(input)}});
    for (const auto& [port, value] : node.outputs) products.push_back(value);
  }
  try {
    plan(part_for(sparse, products), kCpu);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) throw;
    return false;
  }
  config_ = std::move(sparse);
  return true;
}

Pipeline Recipe::plan(PipelineConfig derived, Device device) const {
  return plan_pipeline(*host_, std::move(derived), device);
}

Pipeline Recipe::pipeline_for(const std::vector<std::string>& values, Device device) const {
  return plan(part_for(config_, values), device);
}

Pipeline Recipe::gradient_pipeline(const std::vector<std::string>& parameters) const {
  PipelineConfig config = config_;
  config.outputs = texts_of(parameters, gradient_name);
  config.outputs.push_back(loss());
  return plan_pipeline(*host_, std::move(config));
}

std::string Recipe::stored_text() const {
  Json config = without_folders(json_.json());
  config.erase("constants");
  for (size_t node = 0; node < nodes_.size(); ++node)
    config["nodes"][node].emplace("version", std::to_string(nodes_[node].version.major));
  return dump_json(config);
}

}  // namespace opdock
